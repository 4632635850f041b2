//! The records of `wit/0.2/policy.wit` that this policy uses. The canonical ABI lays a record out as C
//! does a struct, so each has all of its fields, in the WIT's order.

pub fn List(comptime Item: type) type {
    return extern struct {
        pointer: ?[*]const Item = null,
        length: usize = 0,

        pub fn of(slice: []const Item) @This() {
            return .{ .pointer = slice.ptr, .length = slice.len };
        }

        pub fn items(list: @This()) []const Item {
            return if (list.pointer) |pointer| pointer[0..list.length] else &.{};
        }
    };
}

pub const String = List(u8);

/// A list that this policy neither reads nor fills.
const Unused = List(u8);

pub fn Option(comptime Value: type) type {
    return extern struct { is_some: bool = false, value: Value = .{} };
}

/// `result<Value, string>`.
pub fn Result(comptime Value: type) type {
    return extern struct {
        is_error: bool = false,
        payload: extern union { ok: Value, message: String },
    };
}

pub const Description = extern struct { name: String, version: String, config_schema: String };

pub const Needs = extern struct {
    mentions: extern struct { partitions: Unused = .{}, queues: Unused = .{}, resources: Unused = .{} } = .{},
    usage: bool = false,
    loans: bool = false,
    demand: bool = false,
    data: bool = false,
    zones: Unused = .{},
    nodes: Unused = .{},
    jobs: Unused = .{},
    options: Unused = .{},
};

pub const Amount = extern struct { resource: String, value: f64 };

pub const Partition = extern struct {
    name: String,
    exclusive: bool,
    lendable: bool,
    capacity: List(Amount),
    used: List(Amount),
    usage: Unused,
    loans: Unused,
    grants: Unused,
    demand: Unused,
    nodes: Unused,
    facts: Unused,
};

pub const Grant = extern struct {
    name: String = .{},
    lender: String,
    borrowers: List(String),
    excluded: Unused = .{},
    queues: Unused = .{},
    nodes: Option(String) = .{},
    jobs: Option(String) = .{},
    when: Option(String) = .{},
    whole_nodes: bool = false,
    limit: Unused = .{},
    wait: String = .of("0s"),
    grace: String,
    rank: i32 = 0,
    displaces: bool = false,
    weights: Option(Unused) = .{},
    rebalance: String = .of("never"),
    options: Unused = .{},
};

pub const Refusal = extern struct { lender: String, borrower: Option(String) = .{}, reason: String };

pub const Plan = extern struct {
    grants: List(Grant),
    order: enum(u8) { as_listed, least_used } = .as_listed,
    weights: Option(Unused) = .{},
    sets: Unused = .{},
    refusals: List(Refusal),
    ask_again: Option(String) = .{},
    state: Unused = .{},
    options: Unused = .{},
};
