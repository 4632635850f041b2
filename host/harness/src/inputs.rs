//! Inputs that a real cluster could give a policy, from the empty to the huge.

use fastrand::Rng;
use heddle_core::DEFAULT;
use heddle_core::policy::Kind;
use heddle_sandbox::Mentions;
use serde_json::{Map, json};

use crate::Json;

const RANDOM_INPUTS: u64 = 40;

/// What a partition can have of a resource at most: 2^61 bytes or thousandths.
const MOST_MEMORY: u64 = 1 << 61;
const MOST_CPU: u64 = MOST_MEMORY / 1000;

pub(crate) const ODD_NAME: &str = "zoë \"<&>\" 数据";

/// A call's name, and its `input`.
pub(crate) type Input = (&'static str, Json);

/// Named groups of inputs, the simplest first. They have every name that the config mentions.
pub(crate) fn groups(kind: Kind, mentions: &Mentions) -> Vec<(&'static str, Vec<Input>)> {
    let random = |make: &dyn Fn(&mut Rng) -> Input| {
        (0..RANDOM_INPUTS).map(|seed| make(&mut Rng::with_seed(seed))).collect()
    };
    match kind {
        Kind::Sharing => {
            let cluster =
                |others: &[&str], amounts: Json| Cluster::new(mentions, others).uniform(&amounts);
            let huge = json!({"cpu": MOST_CPU / 4, "memory": MOST_MEMORY / 4, "gpu": MOST_CPU / 4});
            vec![
                ("an empty cluster", vec![Cluster::new(mentions, &[]).plan(|_| json!({}))]),
                ("zero capacity", vec![cluster(&["a", "b"], json!({}))]),
                ("huge amounts", vec![cluster(&["a", "b"], huge)]),
                ("odd names", vec![cluster(&[ODD_NAME, "*"], json!({"cpu": 8}))]),
                ("a partition's own view", vec![Cluster::new(mentions, &["a", "b"]).own_view()]),
                (
                    "random clusters",
                    random(&|rng| {
                        Cluster::new(mentions, &["a", "b", "c"][..rng.usize(1..4)]).random(rng)
                    }),
                ),
                ("50 partitions and 1,000 queues", vec![large(kind, mentions)]),
            ]
        }
        Kind::Trust => {
            let blank =
                |digit: &str| ("appraise", json!({"pcrs": pcrs(|_| json!(digit.repeat(64)))}));
            let odd = json!({"node": ODD_NAME, "attributes": {ODD_NAME: ""}, "at": "36500d"});
            vec![
                ("no claims", vec![("appraise", json!({}))]),
                ("blank PCRs", vec![blank("0"), blank("f")]),
                (
                    "odd names",
                    vec![
                        ("appraise", odd),
                        ("admit", json!({"workload": {"queue": ODD_NAME, "tags": [ODD_NAME]}})),
                    ],
                ),
                ("random claims", random(&random_claims)),
                ("random workloads", random(&|rng| random_candidate(rng, mentions))),
                ("a log of 1,200 events", vec![large(kind, mentions)]),
            ]
        }
    }
}

/// An input of everyday size.
pub(crate) fn small(kind: Kind, mentions: &Mentions) -> Input {
    match kind {
        Kind::Sharing => Cluster::new(mentions, &["a", "b"]).uniform(&json!({"cpu": 64, "gpu": 8})),
        Kind::Trust => ("appraise", claims(4)),
    }
}

/// The largest input that the default budget must fit.
pub(crate) fn large(kind: Kind, mentions: &Mentions) -> Input {
    if kind == Kind::Trust {
        return ("appraise", claims(50));
    }
    let mut cluster = Cluster::new(mentions, &[]);
    cluster
        .partitions
        .extend((cluster.partitions.len()..50).map(|number| format!("team-{number}")));
    let amounts =
        |gpus: usize| json!({"cpu": 8 * gpus, "memory": format!("{}Gi", 64 * gpus), "gpu": gpus});
    cluster.plan(|at| {
        let queues = || (0..20).map(move |number| format!("org-{at}.queue-{number}"));
        let loans = (1..=5).map(|step| (at + step) % 50).map(|other| {
            json!({"borrower": cluster.partitions[other], "queue": format!("org-{other}.queue-0"), "amounts": amounts(2)})
        });
        json!({
            "exclusive": false,
            "capacity": amounts(100 + 4 * at),
            "usage": Map::from_iter(queues().map(|queue| (queue, amounts(4)))),
            "loans": loans.collect::<Json>(),
            "demand": queues().map(|queue| json!({"queue": queue, "tasks": 2, "amounts": amounts(2)})).collect::<Json>(),
        })
    })
}

struct Cluster<'a> {
    mentions: &'a Mentions,
    partitions: Vec<String>,
}

impl<'a> Cluster<'a> {
    fn new(mentions: &'a Mentions, others: &[&str]) -> Self {
        let names = [DEFAULT].into_iter().chain(mentions.partitions.iter().map(String::as_str));
        let names = indexmap::IndexSet::<_>::from_iter(names.chain(others.iter().copied()));
        Self { mentions, partitions: names.into_iter().map(String::from).collect() }
    }

    fn plan(&self, mut partition: impl FnMut(usize) -> Json) -> Input {
        let partitions = Map::from_iter(
            self.partitions.iter().zip(0..).map(|(name, at)| (name.clone(), partition(at))),
        );
        (
            "plan",
            json!({"now": "1h", "resources": self.mentions.resources, "partitions": partitions}),
        )
    }

    fn neighbour(&self, at: usize) -> &str {
        &self.partitions[(at + 1) % self.partitions.len()]
    }

    /// Each partition has `amounts`. In turn they are idle, full, and wholly lent, and all want more.
    fn uniform(&self, amounts: &Json) -> Input {
        let more = if amounts["memory"].is_null() {
            json!({"cpu": 1})
        } else {
            json!({"memory": u64::MAX})
        };
        self.plan(|at| {
            let mut partition =
                json!({"exclusive": false, "capacity": amounts, "demand": [{"amounts": more}]});
            match at % 3 {
                1 => partition["usage"] = json!({DEFAULT: amounts}),
                2 => {
                    partition["loans"] =
                        json!([{"borrower": self.neighbour(at), "amounts": amounts}])
                }
                _ => {}
            }
            partition
        })
    }

    fn own_view(&self) -> Input {
        let (own, work) = (self.partitions.len() - 1, json!({"cpu": 2}));
        self.plan(|at| match at == own {
            true => json!({
                "exclusive": false,
                "capacity": {"cpu": 8},
                "loans": [{"borrower": DEFAULT, "queue": null, "amounts": work}],
            }),
            false => json!({
                "lendable": false,
                "demand": [{"queue": null, "amounts": work, "lenders": [self.partitions[own]]}],
            }),
        })
    }

    fn random(&self, rng: &mut Rng) -> Input {
        let now = rng.u64(..7 * 24 * 60);
        let (call, mut input) = self.plan(|at| {
            let resources = ["cpu", "gpu"].into_iter().chain(self.mentions.resources.iter().map(String::as_str));
            let most = Vec::from_iter(resources.map(|name| (name, [0, 1, 8, 1000][rng.usize(..4)])));
            // Usage and loans each take at most a third, so that together they fit.
            let part = |rng: &mut Rng, divisor: u64| {
                Map::from_iter(most.iter().map(|(name, most)| (name.to_string(), json!(rng.u64(..=most / divisor)))))
            };
            let work = |rng: &mut Rng, key: &str, value: &str| {
                json!({"queue": queue(rng, self.mentions), "tasks": rng.u64(1..9), "amounts": part(rng, 3), key: value})
            };
            json!({
                "exclusive": rng.u8(..4) == 0,
                "capacity": Map::from_iter(most.iter().map(|(name, most)| (name.to_string(), json!(most)))),
                "usage": Map::from_iter(rng.bool().then(|| (queue(rng, self.mentions), part(rng, 3).into()))),
                "loans": Vec::from_iter(rng.bool().then(|| work(rng, "borrower", self.neighbour(at)))),
                "demand": Vec::from_iter((0..rng.u8(..3)).map(|_| work(rng, "since", &format!("{}m", now / 2)))),
            })
        });
        input["now"] = json!(format!("{now}m"));
        (call, input)
    }
}

fn queue(rng: &mut Rng, mentions: &Mentions) -> String {
    let queues =
        Vec::from_iter(mentions.queues.iter().map(String::as_str).chain([DEFAULT, "org.team"]));
    queues[rng.usize(..queues.len())].to_owned()
}

fn pcrs(mut value: impl FnMut(u8) -> Json) -> Json {
    Map::from_iter((0..24).map(|index| (index.to_string(), value(index)))).into()
}

fn digest(byte: u8) -> String {
    format!("{byte:02x}").repeat(32)
}

fn claims(events_per_pcr: u8) -> Json {
    let event = |number| json!({"digest": digest(number), "data": digest(number).repeat(4)});
    let events = pcrs(|_| (0..events_per_pcr).map(event).collect());
    json!({"pcrs": pcrs(|index| json!(digest(index + 1))), "events": events, "secure-boot": true})
}

fn random_claims(rng: &mut Rng) -> Input {
    let (mut pcrs, mut events) = (Map::new(), Map::new());
    for _ in 0..rng.u8(..12) {
        let (bank, size) =
            [("sha1", 20), ("sha256", 32), ("sha256", 32), ("sha384", 48)][rng.usize(..4)];
        let key = format!("{bank}:{}", [0, 4, 7, 17, 18, rng.u8(..24)][rng.usize(..6)]);
        let value = format!("{:02x}", rng.u8(..)).repeat(size);
        let lists =
            [json!(null), json!([]), json!([value]), json!([{"digest": value, "data": ""}])];
        events.insert(key.clone(), lists[rng.usize(..4)].clone());
        pcrs.insert(key, json!(value));
    }
    let secure_boot = [None, Some(true), Some(false)][rng.usize(..3)];
    ("appraise", json!({"pcrs": pcrs, "events": events, "secure-boot": secure_boot}))
}

fn random_candidate(rng: &mut Rng, mentions: &Mentions) -> Input {
    let states =
        [("unknown", 0), ("expired", 0), ("untrusted", 0), ("trusted", 1), ("trusted", u32::MAX)];
    let (state, level) = states[rng.usize(..states.len())];
    let workload = json!({
        "queue": queue(rng, mentions),
        "user": rng.bool().then_some("user"),
        "tags": ["main"],
        "job-tags": Vec::from_iter(rng.bool().then_some("nightly")),
        "borrowed": rng.bool(),
    });
    ("admit", json!({"workload": workload, "trust": {"state": state, "level": level}}))
}
