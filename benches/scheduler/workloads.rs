//! Generated scenario files, whose work is in proportion to their nodes.

use std::fmt::Write;

use fastrand::Rng;

const PARTITIONS: u64 = 8;
const QUEUES: u64 = 32;

const CONSTRAINTS: [&str; 6] = [
    "ssd",
    "zone != z0 && kernel >= 5.10.0",
    "model in (m1, m2, m3) || !ssd",
    "count(main, node) == 0",
    "count(main, rack) < 8 && zone in (z1, z2)",
    "kernel < v6.0 && count(all/main, node) < 40",
];

/// The even and the odd partitions take turns to get more work than they have room for. They borrow
/// from the others, which reclaim when their turn comes.
pub(crate) fn lending(nodes: u64, tasks_per_node: u64) -> String {
    let arrivals = 3 * tasks_per_node;
    let mut rng = Rng::with_seed(1);
    let mut text = String::from(
        "policies: {sharing: {module: 'builtin:tenants', config: {loans: [{from: '*', grace: 5s}]}}}\n",
    );
    text += "partitions:\n";
    (0..PARTITIONS).for_each(|id| writeln!(text, "  p{id}: {{exclusive: false}}").unwrap());
    text += "queues:\n";
    (0..QUEUES)
        .for_each(|id| writeln!(text, "  q{id}: {{partitions: [p{}]}}", id % PARTITIONS).unwrap());
    text += "nodes:\n";
    for id in 0..nodes {
        let (partition, rack, zone, model) =
            (id * PARTITIONS / nodes, id / 20, rng.u32(0..3), rng.u32(0..6));
        let (ssd, kernel) = (rng.u32(0..3) > 0, ["5.4.0", "5.15.0", "6.1.0"][rng.usize(0..3)]);
        let attributes =
            format!("{{zone: z{zone}, model: m{model}, ssd: {ssd}, kernel: {kernel}}}");
        let resources = "{cpu: 64, memory: 256Gi}";
        writeln!(text, "  - {{name: n{id}, partition: p{partition}, rack: r{rack}, resources: {resources}, attributes: {attributes}}}").unwrap();
    }
    text += "jobs:\n";
    let mut left = nodes * tasks_per_node;
    while left > 0 {
        let count = rng.u64(1..40).min(left);

        let (submit, duration, require) =
            (rng.u64(0..arrivals), rng.u32(20..60), CONSTRAINTS[rng.usize(0..6)]);
        let busy_parity = if rng.bool() { rng.u64(0..2) } else { submit * 4 / arrivals % 2 };
        let queue = rng.u64(0..QUEUES / 2) * 2 + busy_parity;
        let resources =
            format!("{{cpu: {}, memory: {}Gi}}", 1 << rng.u32(0..4), 2 << rng.u32(0..4));
        let task = format!(
            "{{count: {count}, resources: {resources}, duration: {duration}s, require: '{require}'}}"
        );
        writeln!(
            text,
            "  - {{name: j{left}, queue: q{queue}, submit: {submit}s, tasks: [{task}]}}"
        )
        .unwrap();
        left -= count;
    }
    text
}

fn like_nodes(nodes: u64) -> String {
    format!("nodes: [{{name: n, count: {nodes}, resources: {{cpu: 64, memory: 256Gi}}}}]\n")
}

/// Jobs that arrive within 200 seconds and last about as long, each at a millisecond of its own.
/// `describe` gives more keys of the job, and of its task.
fn burst(jobs: u64, mut describe: impl FnMut(&mut Rng) -> [String; 2]) -> String {
    let (mut rng, mut text) = (Rng::with_seed(1), String::from("jobs:\n"));
    for id in 0..jobs {
        let ([job, task], submit, duration) =
            (describe(&mut rng), rng.u32(0..200_000), rng.u32(100_000..300_000));
        writeln!(text, "  - {{name: j{id}, submit: {submit}ms, {job} tasks: [{{duration: {duration}ms, {task}}}]}}").unwrap();
    }
    text
}

/// Nearly three times what fits at once, so that most tasks wait and the last ones reserve.
pub(crate) fn distinct_sizes(nodes: u64) -> String {
    let size = |rng: &mut Rng| {
        format!(
            "resources: {{cpu: {}m, memory: {}Mi}}",
            rng.u32(1000..16_000),
            rng.u32(1000..64_000)
        )
    };
    like_nodes(nodes) + &burst(20 * nodes, |rng| [String::new(), size(rng)])
}

/// Each task names one node's value, or those from some value up.
pub(crate) fn distinct_values(nodes: u64) -> String {
    let node =
        |id| format!("  - {{name: n{id}, resources: {{cpu: 64}}, attributes: {{serial: {id}}}}}\n");
    let jobs = burst(10 * nodes, |rng| {
        let (test, serial) = (["==", ">="][rng.usize(0..2)], rng.u64(0..nodes));
        [String::new(), format!("resources: {{cpu: 8}}, require: 'serial {test} {serial}'")]
    });
    format!("nodes:\n{}{jobs}", String::from_iter((0..nodes).map(node)))
}

/// A queue for each node, and each is guaranteed half of one. Tasks wait, and evict for their guarantees.
pub(crate) fn many_queues(nodes: u64) -> String {
    let queues =
        String::from_iter((0..nodes).map(|id| format!("  q{id}: {{guarantee: {{cpu: 32}}}}\n")));
    let jobs = burst(4 * nodes, |rng| {
        [format!("queue: q{},", rng.u64(0..nodes)), "count: 5, resources: {cpu: 8}".into()]
    });
    format!("{}queues:\n{queues}{jobs}", like_nodes(nodes))
}

/// A gang with a task on every node, and twice as many single tasks that keep apart across jobs.
pub(crate) fn anti_affinity(nodes: u64) -> String {
    let task = "name: web, resources: {cpu: 1}, require: 'count(all/web, node) == 0'";
    let gang = format!(
        "{{count: {nodes}, resources: {{cpu: 1}}, duration: 1m, require: 'count(main, node) == 0'}}"
    );
    like_nodes(nodes)
        + &burst(2 * nodes, |_| [String::new(), task.into()])
        + &format!("  - {{name: gang, gang: true, tasks: [{gang}]}}\n")
}
