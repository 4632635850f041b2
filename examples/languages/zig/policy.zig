//! The busier a lender's owner is, the less notice a loan gets.

const std = @import("std");
const abi = @import("abi.zig");

/// Each call runs in a fresh instance, so nothing is freed.
const heap = std.heap.wasm_allocator;

const Config = struct {
    @"idle-seconds": f64 = 240,
    @"busy-seconds": f64 = 20,
};

/// The grace moves in steps, so that small changes in use leave the plan as it is.
const steps = 4;

/// The owner's share of the resource of which it uses the most, from 0 to 1.
fn load(lender: abi.Partition) f64 {
    var highest: f64 = 0;
    for (lender.capacity.items()) |capacity| {
        for (lender.used.items()) |used| {
            const is_same = std.mem.eql(u8, used.resource.items(), capacity.resource.items());
            if (is_same and capacity.value > 0) highest = @max(highest, used.value / capacity.value);
        }
    }
    return @min(highest, 1);
}

fn graceSeconds(config: Config, lender: abi.Partition) u32 {
    const step = @floor(load(lender) * steps) / steps;
    const seconds = std.math.lerp(config.@"idle-seconds", config.@"busy-seconds", step);
    return @intFromFloat(@round(seconds));
}

fn decide(config: Config, partitions: []const abi.Partition) !abi.Plan {
    var grants: std.ArrayList(abi.Grant) = .empty;
    var refusals: std.ArrayList(abi.Refusal) = .empty;
    const everyone = comptime [_]abi.String{.of("*")};
    for (partitions) |lender| {
        if (!lender.lendable) continue;
        if (lender.exclusive) {
            try refusals.append(heap, .{ .lender = lender.name, .reason = .of("it is exclusive") });
            continue;
        }
        const grace = try heap.print("{d}s", .{graceSeconds(config, lender)});
        try grants.append(heap, .{ .lender = lender.name, .borrowers = .of(&everyone), .grace = .of(grace) });
    }
    return .{ .grants = .of(grants.items), .order = .least_used, .refusals = .of(refusals.items) };
}

fn parse(comptime Value: type, json: []const u8) !Value {
    return std.json.parseFromSliceLeaky(Value, heap, json, .{ .ignore_unknown_fields = true });
}

// The exports. Each gets its arguments field by field, and returns the address of its answer.

var description: abi.Description = undefined;
var needs: abi.Result(abi.Needs) = .{ .payload = .{ .ok = .{ .usage = true } } };
var answer: abi.Result(abi.Plan) = undefined;

export fn @"heddle:policy/sharing@0.2.0#describe"() *const abi.Description {
    const File = struct { name: []const u8, version: []const u8, @"config-schema": []const u8 };
    const file = parse(File, @embedFile("generated/description.json")) catch @trap();
    description = .{
        .name = .of(file.name),
        .version = .of(file.version),
        .config_schema = .of(file.@"config-schema"),
    };
    return &description;
}

export fn @"heddle:policy/sharing@0.2.0#validate"(text: [*]const u8, length: usize) *const abi.Result(abi.Needs) {
    // Heddle checks the config against the schema, and has better words for what does not parse.
    const config = parse(Config, text[0..length]) catch return &needs;
    if (config.@"busy-seconds" > config.@"idle-seconds") {
        needs = .{ .is_error = true, .payload = .{ .message = .of("`busy-seconds` is more than `idle-seconds`") } };
    }
    return &needs;
}

export fn @"heddle:policy/sharing@0.2.0#plan"(
    text: [*]const u8,
    length: usize,
    _: f64, // now
    _: usize, // clocks
    _: usize,
    _: usize, // data
    _: usize,
    partitions: [*]const abi.Partition,
    partition_count: usize,
    _: usize, // state
    _: usize,
    _: u32, // state-from
    _: usize,
    _: usize,
    _: usize, // facts
    _: usize,
) *const abi.Result(abi.Plan) {
    const config = parse(Config, text[0..length]) catch @trap();
    const plan = decide(config, partitions[0..partition_count]) catch @trap();
    answer = .{ .payload = .{ .ok = plan } };
    return &answer;
}

/// The host asks here for the memory of the arguments.
export fn cabi_realloc(old: ?[*]const u8, old_size: usize, _: usize, size: usize) [*]u8 {
    const memory = heap.alignedAlloc(u8, .@"8", @max(size, 1)) catch @trap();
    const kept = @min(old_size, size);
    if (old) |bytes| @memcpy(memory[0..kept], bytes[0..kept]);
    return memory.ptr;
}
