//! A JSON Schema for editors. It knows keys and the forms of values, but not whether names exist.

use heddle_core::Reason;
use serde_json::{Map, Value, json};

/// A key, the form of its value, and what it means.
type Key = (&'static str, Value, &'static str);

fn the(name: &str) -> Value {
    json!({"$ref": format!("#/$defs/{name}")})
}

fn either<const N: usize>(forms: [Value; N]) -> Value {
    json!({"anyOf": Value::from_iter(forms)})
}

/// One item may stand alone.
fn list(item: Value) -> Value {
    either([json!({"type": ["array", "null"], "items": item}), item])
}

fn map(value: Value) -> Value {
    json!({"type": ["object", "null"], "additionalProperties": value})
}

fn one_of(words: &[&str]) -> Value {
    json!({"enum": Value::from_iter(words.iter().copied().map(Some).chain([None]))})
}

fn object(required: &[&str], keys: impl IntoIterator<Item = Key>) -> Value {
    let properties = Map::from_iter(keys.into_iter().map(|(key, mut form, meaning)| {
        form["description"] = meaning.into();
        (key.to_owned(), form)
    }));
    json!({"type": ["object", "null"], "properties": properties, "required": required, "additionalProperties": false})
}

/// YAML's scalars are read as text, so any of them may be quoted.
fn scalars() -> [(&'static str, Value); 8] {
    let number =
        |kind: &str, pattern: &str| json!({"type": [kind, "string", "null"], "pattern": pattern});
    [
        ("name", json!({"type": ["string", "number", "boolean", "null"]})),
        ("names", list(the("name"))),
        ("flag", number("boolean", "^([Tt]rue|TRUE|[Ff]alse|FALSE)$")),
        ("integer", number("integer", r"^[-+]?[0-9]+(\.0)?$")),
        ("quantity", number("number", r"^\+?[0-9.]+([eE][-+]?[0-9]+|[numkKMGTPE]i?)?$")),
        (
            "duration",
            either([
                json!({"type": ["string", "null"], "pattern": r"^\s*([0-9.]+\s*[a-zµ]+\s*)+$"}),
                json!({"enum": [0, "0"]}),
            ]),
        ),
        ("resources", map(either([the("quantity"), the("flag")]))),
        (
            "allowance",
            either([
                the("quantity"),
                json!({"type": "string", "pattern": "[%wx]$"}),
                map(the("allowance")),
            ]),
        ),
    ]
}

fn cluster() -> [(&'static str, Value); 7] {
    let borrowing = || {
        [
            ("borrow-from", the("names"), "The lenders that its work accepts."),
            ("min-grace", the("duration"), "The shortest grace that it accepts."),
        ]
    };
    let partition = [
        ("exclusive", the("flag"), "A hint to the policy not to lend it. The default is true."),
        ("sharing", the("policy"), "Replaces the cluster's policy for this lender."),
        ("reclaim", one_of(&["first", "last"]), "Replaces `scheduler.reclaim` for its own work."),
    ];
    let queue = [
        (
            "guarantee",
            the("allowance"),
            "What it can take back from other queues: a share, resources, or either by partition.",
        ),
        ("limit", the("allowance"), "The most that it may use, loans included."),
        ("user-limit", the("allowance"), "The most for one user."),
        ("weight", the("quantity"), "Its part among its siblings, beyond their guarantees."),
        ("partitions", the("names"), "Those that its tasks may call home."),
        ("default-partition", the("name"), "The home of a task that names none."),
        ("order", one_of(&["fifo", "fair"]), "Of a leaf's jobs of equal priority."),
        ("preempt", the("flag"), "Whether a job evicts those of lower priority in its leaf."),
        (
            "preemptible",
            the("flag"),
            "If false, its tasks never borrow and are never evicted to make room.",
        ),
        (
            "min-runtime",
            the("duration"),
            "How long its runs are safe from guarantees and priorities.",
        ),
        ("max-running-jobs", the("integer"), "For the whole subtree."),
        ("users", the("names"), "Who may submit. A group begins with `@`."),
        ("state", one_of(&["running", "stopped"]), "A stopped queue takes no new jobs."),
        ("queues", map(the("queue")), "Its children."),
    ];
    let node = [
        ("name", the("name"), "With `count`, each gets a number after it."),
        ("count", the("integer"), "How many such nodes there are."),
        ("partition", the("name"), "Naming one makes it."),
        ("rack", the("name"), "For locality, and as the scope of a `count`."),
        ("address", the("name"), "What a job's info gives."),
        ("resources", the("resources"), "Such as `{cpu: 32, memory: 256Gi, gpu: 8}`."),
        ("attributes", map(the("name")), "What constraints test."),
        ("evidence", the("evidence"), "Claims that a simulation takes as verified at time 0."),
    ];
    let mapping = [
        ("user", the("name"), "Whose jobs it is for."),
        ("group", the("name"), "A group that the user must be in."),
        (
            "queue",
            the("name"),
            "A leaf. A part may be `%user`, `%primary_group` or `%secondary_group`.",
        ),
        ("override", the("flag"), "Whether it applies to a job that names a queue, too."),
    ];
    let scheduler = [
        ("placement", one_of(&["pack", "spread"]), "Which of the nodes that fit takes a task."),
        ("guarantees", one_of(&["strict", "yarn"]), "How siblings divide their parent's."),
        (
            "reclaim",
            one_of(&["first", "last"]),
            "With `last`, a task takes an idle loan before it evicts.",
        ),
        ("preemption", the("flag"), "If false, guarantees and priorities never evict."),
        ("grace", the("duration"), "Before an eviction for a guarantee or priority."),
        ("max-grace", the("duration"), "Caps a grant's grace."),
        ("trust-grace", the("duration"), "Before an eviction for a verdict that has expired."),
        ("replan", the("duration"), "The least time between two plans of a policy."),
        (
            "reserve-after",
            either([the("duration"), json!({"const": "never"})]),
            "When room is reserved for a task that others overtake.",
        ),
        (
            "reserve-for",
            the("duration"),
            "How long a reservation that comes no nearer keeps room idle.",
        ),
        (
            "half-life",
            the("duration"),
            "With one, past use counts in the order of queues and users.",
        ),
        ("locality", the("delays"), "How long a task waits for the nodes that it prefers."),
    ];
    let delays = [
        ("rack-after", the("duration"), "Until it accepts their racks."),
        ("any-after", the("duration"), "Until it accepts any node."),
    ];
    [
        ("partition", object(&[], partition.into_iter().chain(borrowing()))),
        ("queue", object(&[], queue.into_iter().chain(borrowing()))),
        ("node", object(&["name"], node)),
        ("mapping", object(&["queue"], mapping)),
        ("scheduler", object(&[], scheduler)),
        ("delays", object(&[], delays)),
        ("evidence", object(&["pcrs"], claims())),
    ]
}

fn claims() -> [Key; 4] {
    [
        ("pcrs", map(the("name")), "Digests in hex, by index."),
        ("bank", the("name"), "The default is `sha256`."),
        (
            "events",
            map(list(either([the("name"), the("measurement")]))),
            "By PCR, what was measured into it.",
        ),
        ("secure-boot", the("flag"), "Whether it was on."),
    ]
}

fn slots() -> [Key; 3] {
    [
        ("sharing", the("policy"), "Decides who may borrow what."),
        ("trust", the("policy"), "Judges nodes, and admits work to them."),
        ("ceiling", the("policy"), "A sharing policy from which every loan needs a grant too."),
    ]
}

fn policies() -> [(&'static str, Value); 4] {
    let policy = [
        (
            "module",
            the("name"),
            "`builtin:NAME`, the path of a component, or `oci://HOST/NAME:TAG`.",
        ),
        ("config", json!({}), "The policy's own settings."),
        ("budget", the("budget"), "What each call may use."),
        ("digest", the("name"), "The SHA-256 of the only component that may be loaded."),
        ("signed-by", the("names"), "Files of public keys. One must have signed the component."),
    ];
    let signed_by =
        ("signed-by", the("names"), "Files of public keys. One must have signed any component.");
    let budget = [
        ("fuel", the("quantity"), "Such as `500M`."),
        ("memory", the("quantity"), "Such as `256Mi`."),
    ];
    let measurement = [("digest", the("name"), "In hex."), ("data", the("name"), "In hex.")];
    [
        ("policies", object(&[], slots().into_iter().chain([signed_by]))),
        ("policy", object(&["module"], policy)),
        ("budget", object(&[], budget)),
        ("measurement", object(&["digest"], measurement)),
    ]
}

fn work() -> [(&'static str, Value); 5] {
    let job = [
        ("name", the("name"), "No other job may have it."),
        ("queue", the("name"), "A leaf's path."),
        ("user", the("name"), "For limits, access and mappings."),
        ("submit", the("duration"), "When, from time 0."),
        ("priority", the("integer"), "Higher goes first, within the queue."),
        ("gang", the("flag"), "Whether it starts whole and is evicted whole."),
        (
            "within",
            the("names"),
            "Keys such as `rack`: a gang keeps to one value of the first that can hold it.",
        ),
        ("time-limit", the("duration"), "A run ends there, and does not wait again."),
        ("checkpoint", the("duration"), "How often a run saves its work, which an eviction keeps."),
        ("tags", the("names"), "For `job-tag/` in constraints."),
        ("tasks", list(the("task")), "Its groups of like tasks."),
        ("metadata", map(true.into()), "A server hands it back in the job's info."),
    ];
    let constraint = || either([the("name"), the("dialect")]);
    let task = [
        ("name", the("name"), "The default is `main`."),
        ("count", the("integer"), "How many such tasks there are."),
        ("min-count", the("integer"), "The fewest with which a gang starts and goes on."),
        ("resources", the("resources"), "Of each."),
        ("duration", the("duration"), "Without one it runs for ever."),
        ("partition", the("name"), "Its home."),
        ("borrow", the("flag"), "Whether it may run on a loan."),
        (
            "preemptible",
            the("flag"),
            "If false, it never borrows, is never evicted to make room, and keeps out of others' guarantees.",
        ),
        ("tags", the("names"), "For `count` in constraints, beside its name."),
        ("require", constraint(), "What its node must satisfy."),
        ("prefer", list(constraint()), "Earlier entries count for more."),
        ("locality", the("locality"), "Where it would rather run."),
        ("avoid", the("places"), "Where it never runs."),
    ];
    let places = || [("nodes", the("names"), "By name."), ("racks", the("names"), "By name.")];
    let relax = ("relax", the("flag"), "If false, it never runs elsewhere.");
    [
        ("job", object(&["name", "tasks"], job)),
        ("task", object(&[], task)),
        (
            "dialect",
            object(
                &[],
                [
                    ("yarn", the("name"), "A placement spec."),
                    ("k8s", the("name"), "A label selector."),
                ],
            ),
        ),
        ("locality", object(&[], places().into_iter().chain([relax]))),
        ("places", object(&[], places())),
    ]
}

fn timeline() -> [(&'static str, Value); 6] {
    let event = [
        ("at", the("duration"), "When. An event has exactly one other key."),
        ("node-add", the("node"), "Nodes join."),
        ("node-down", the("name"), "A node fails."),
        ("node-drain", either([the("name"), the("drain")]), "A node takes no new work."),
        ("node-up", the("name"), "It comes back, or its drain ends."),
        ("attributes", the("relabelling"), "A node's attributes change."),
        ("evidence", the("proof"), "A node proves something."),
        ("policies", the("swap"), "Policies are replaced."),
        ("data", map(the("name")), "Keys of the data are set, or with null, removed."),
        ("cancel", the("name"), "A job is cancelled."),
        ("stop-queue", the("name"), "A queue stops taking jobs."),
        ("start-queue", the("name"), "It takes them again."),
    ];
    let node = || ("node", the("name"), "By name.");
    let reboot =
        ("reboot", the("flag"), "Whether it has restarted, which voids its earlier evidence.");
    let deadline = (
        "deadline",
        the("duration"),
        "From time 0. Until then work that ends in time starts there; then the rest is evicted.",
    );
    let own = ("partitions", map(the("policy")), "Their own policies, or null for none.");
    let counts = [
        ("running", "Tasks that run then."),
        ("borrowed", "Those on loans."),
        ("pending", "Tasks that wait then."),
        ("evicted", "Evictions so far."),
        ("lost", "Runs lost so far."),
        ("finished", "Tasks done so far."),
    ];
    let expectation = [
        ("at", the("duration"), "The default is the end."),
        ("job", the("name"), "The default is all jobs."),
        ("nodes", the("names"), "Exactly those on which tasks run."),
        (
            "reason",
            one_of(&Vec::from_iter(Reason::ALL.iter().map(|it| it.code()))),
            "Why the job waits.",
        ),
    ];
    [
        ("event", object(&["at"], event)),
        ("drain", object(&["node"], [node(), deadline])),
        (
            "relabelling",
            object(&["node", "set"], [node(), ("set", map(the("name")), "Null removes one.")]),
        ),
        ("proof", object(&["node", "pcrs"], claims().into_iter().chain([node(), reboot]))),
        ("swap", object(&[], slots().into_iter().chain([own]))),
        (
            "expectation",
            object(
                &[],
                expectation
                    .into_iter()
                    .chain(counts.map(|(key, meaning)| (key, the("integer"), meaning))),
            ),
        ),
    ]
}

fn drivers() -> [(&'static str, Value); 4] {
    let server = [
        ("node-timeout", the("duration"), "How long a node that heartbeats may be silent."),
        (
            "restart-window",
            the("duration"),
            "How long after a start no node is lost and no expiry evicts.",
        ),
        ("release-timeout", the("duration"), "How long a victim keeps its room after its grace."),
        ("node-partitions", the("names"), "Those that a node may choose for itself."),
        (
            "max-evictions",
            the("name"),
            "The share of running tasks that a change may evict unforced.",
        ),
        ("max-pending", the("integer"), "The most tasks that wait."),
        ("max-connections", the("integer"), "The most that are open."),
        ("max-call-time", the("duration"), "After this, a policy's call is ended as a fault."),
        ("keep", the("keep"), "How long history is stored."),
        ("attestation", the("attestation"), "Which TPMs may enrol, and what they quote."),
    ];
    let keep = [
        ("jobs", "Those that have ended."),
        ("events", "The event log."),
        ("audit", "The audit log."),
    ];
    let attestation = [
        ("roots", the("names"), "Files of the TPM makers' certificates."),
        ("intermediates", the("names"), "Files of certificates that lead to those."),
        (
            "keys",
            map(the("name")),
            "By node, fingerprints of endorsement keys that need no certificate.",
        ),
        ("pcrs", the("names"), "Such as `7` or `sha1:7`."),
        ("every", the("duration"), "The longest pause between a node's quotes."),
    ];
    let kubernetes = [
        ("namespaces", map(the("names")), "The queues of each, its default first."),
        ("gang-timeout", the("duration"), "How long a gang may be bound only in part."),
        ("info-every", the("duration"), "The least time between two writes of a job's info."),
        (
            "untrusted-taint",
            one_of(&["PreferNoSchedule", "NoSchedule", "NoExecute"]),
            "For nodes of level 0.",
        ),
    ];
    [
        ("server", object(&[], server)),
        ("keep", object(&[], keep.map(|(key, meaning)| (key, the("duration"), meaning)))),
        ("attestation", object(&[], attestation)),
        ("kubernetes", object(&[], kubernetes)),
    ]
}

/// The JSON Schema of one scenario file. Since files merge, it requires no key at the top.
pub fn json_schema() -> Value {
    let or_tables = |name| list(either([the(name), json!({"type": "string"})]));
    let top = [
        (
            "attributes",
            map(one_of(&["bool", "number", "version", "string"])),
            "The declared types of keys.",
        ),
        ("partitions", map(the("partition")), "Sets of nodes that are lent as one."),
        ("nodes", or_tables("node"), "Or paths of CSV files."),
        ("queues", map(the("queue")), "The default is one queue, `default`."),
        ("queue-mappings", list(the("mapping")), "Pick a job's queue by its user."),
        ("groups", map(the("names")), "Each user's, the primary one first."),
        ("policies", the("policies"), "The default is `builtin:yarn`, and no trust policy."),
        ("data", map(the("name")), "Outside figures that policies read and grants test."),
        ("scheduler", the("scheduler"), "How the loop behaves."),
        ("server", the("server"), "For `heddle serve`."),
        ("kubernetes", the("kubernetes"), "For `heddle kube`."),
        ("jobs", or_tables("job"), "Or paths of CSV files."),
        ("events", list(the("event")), "What happens during a simulation."),
        (
            "start",
            json!({"type": ["string", "null"]}),
            "The date of time 0. The default is 1970-01-01.",
        ),
        ("until", the("duration"), "The default is until nothing more can happen."),
        ("expect", list(the("expectation")), "What should come of it."),
    ];
    let parts = scalars()
        .into_iter()
        .chain(cluster())
        .chain(policies())
        .chain(work())
        .chain(timeline())
        .chain(drivers());
    json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "Heddle scenario",
        "$ref": "#/$defs/scenario",
        "$defs": Value::from_iter([("scenario", object(&[], top))].into_iter().chain(parts)),
    })
}

#[cfg(test)]
mod tests {
    use std::collections::{BTreeMap, BTreeSet};

    use crate::Scenario;

    /// Where each object of the schema stands in a file, at the `?`.
    const PLACES: &str = "scenario server: {}, qqqqqq: 1
        partition partitions: {a: ?}
        queue queues: {a: ?}
        node nodes: ?
        mapping queue-mappings: ?
        scheduler scheduler: ?
        delays scheduler: {locality: ?}
        evidence nodes: {name: a, evidence: ?}
        measurement nodes: {name: a, evidence: {pcrs: {0: ZEROS}, events: {0: ?}}}
        policies policies: ?
        policy policies: {trust: ?}
        budget policies: {trust: {module: a, budget: ?}}
        job jobs: ?
        task jobs: {name: a, tasks: ?}
        dialect jobs: {name: a, tasks: {require: ?}}
        locality jobs: {name: a, tasks: {locality: ?}}
        places jobs: {name: a, tasks: {avoid: ?}}
        event events: ?
        drain events: {at: 1s, node-drain: ?}
        relabelling events: {at: 1s, attributes: ?}
        proof events: {at: 1s, evidence: ?}
        swap events: {at: 1s, policies: ?}
        expectation expect: ?
        server server: ?
        keep server: {keep: ?}
        attestation server: {attestation: ?}
        kubernetes kubernetes: ?";

    #[test]
    fn each_object_has_the_keys_that_the_reader_takes() {
        let taken =
            PLACES.lines().filter_map(|it| it.trim().split_once(' ')).map(|(name, text)| {
                let open = if text.starts_with("server") { "" } else { "server: {}, " };
                let text = format!("{{{open}{text}}}")
                    .replace('?', "{qqqqqq: 1}")
                    .replace("ZEROS", &"0".repeat(64));
                let error = Scenario::parse("a.yaml", &text).err().unwrap().message;
                let (_, keys) = error.split_once("expected one of ").expect(&error);
                (name.to_owned(), BTreeSet::from_iter(keys.split(", ").map(String::from)))
            });
        let schema = super::json_schema();
        let declared = schema["$defs"].as_object().unwrap().iter().filter_map(|(name, it)| {
            Some((name.clone(), BTreeSet::from_iter(it["properties"].as_object()?.keys().cloned())))
        });
        assert_eq!(BTreeMap::from_iter(declared), BTreeMap::from_iter(taken));
    }
}
