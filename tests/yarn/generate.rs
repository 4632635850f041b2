//! Random cases for the peer.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::case::BASE;
use crate::xml;

const LABELS: [&str; 2] = ["x", "y"];
/// Of each partition. Twentieths of twentieths of it are whole.
const CORES: u32 = 400;

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

struct Tree {
    rng: Rng,
    /// `percent`, `weight`, `absolute` or `mixed`.
    mode: &'static str,
    settings: String,
    /// With the labels that each may use, and its default one.
    leaves: Vec<(String, Vec<&'static str>, Option<&'static str>)>,
}

impl Tree {
    fn set(&mut self, path: &str, key: &str, value: impl std::fmt::Display) {
        self.settings += &format!(".{path}.{key}={value}; ");
    }

    /// `cores` is what the parent has in each label, should the mode be absolute.
    fn grow(
        &mut self,
        path: &str,
        labels: &[&'static str],
        cores: &dyn Fn(Option<&'static str>) -> u32,
    ) {
        let children = Vec::from_iter(
            ["a", "b", "c"][..self.rng.usize(2..=3)].iter().map(|it| format!("{path}.{it}")),
        );
        self.set(path, "queues", &"a,b,c"[..2 * children.len() - 1]);
        // The first has all, so that each label's capacities can add up.
        let own = Vec::from_iter((0..children.len()).map(|at| {
            Vec::from_iter(labels.iter().copied().filter(|_| at == 0 || self.rng.bool()))
        }));
        let mut parts_in = BTreeMap::new();
        for label in labels.iter().copied().map(Some).chain([None]) {
            let members = Vec::from_iter(
                (0..children.len()).filter(|at| label.is_none_or(|it| own[*at].contains(&it))),
            );
            let mut parts = vec![0; children.len()];
            members.iter().for_each(|at| parts[*at] = 2);
            (0..20 - 2 * members.len()).for_each(|_| parts[pick(&mut self.rng, &members)] += 1);
            let prefix =
                label.map(|it| format!("accessible-node-labels.{it}.")).unwrap_or_default();
            for at in members {
                self.share(&children[at], &prefix, parts[at], cores(label));
            }
            parts_in.insert(label, parts);
        }
        for (at, (child, labels)) in children.iter().zip(own).enumerate() {
            self.set(child, "accessible-node-labels", labels.join(",") + " ");
            if path == "root" && self.rng.u32(..100) < 35 {
                self.grow(child, &labels, &|label| cores(label) * parts_in[&label][at] / 20);
                continue;
            }
            let default = labels.first().copied().filter(|_| self.rng.u32(..100) < 25);
            default.inspect(|it| self.set(child, "default-node-label-expression", it));
            self.set(child, "user-limit-factor", -1);
            self.leaves.push((child["root.".len()..].into(), labels, default));
        }
    }

    /// `part` is in twentieths.
    fn share(&mut self, path: &str, prefix: &str, part: u32, cores: u32) {
        let mode = if self.mode == "mixed" {
            pick(&mut self.rng, &["percent", "weight", "absolute"])
        } else {
            self.mode
        };
        let amount = |cores: u32| format!("[memory={},vcores={cores}]", cores * 1024);
        let capacity = match mode {
            "percent" => (5 * part).to_string(),
            "weight" => format!("{part}w"),
            // So that the siblings get something too. With nothing, YARN would run only one job of each.
            _ if self.mode == "mixed" => amount((cores * part / 80).max(4)),
            _ => amount(cores * part / 20),
        };
        self.set(path, &format!("{prefix}capacity"), capacity);
        if self.rng.u32(..100) < 25 && prefix.is_empty() && self.mode != "mixed" {
            let most = self.rng.u32(part..=20);
            self.set(
                path,
                "maximum-capacity",
                if mode == "absolute" { amount(cores * most / 20) } else { (5 * most).to_string() },
            );
        }
    }
}

/// Queues that compete for partitions. Each leaf has one user, and all tasks are of one size. Only one
/// user has a limit, since YARN oversteps each by a task, and those would add up for another queue.
pub(crate) fn contest(seed: u64) -> Value {
    let mut rng = Rng::with_seed(seed);
    let (mode, labels) = (
        pick(&mut rng, &["percent", "percent", "weight", "absolute", "mixed"]),
        &LABELS[..rng.usize(0..=2)],
    );
    let is_legacy = mode != "mixed" && rng.bool();
    let settings = format!("{BASE}.legacy-queue-mode.enabled={is_legacy}; ");
    let mut tree = Tree { rng, mode, settings, leaves: Vec::new() };
    let claimed = pick(&mut tree.rng, &[CORES, CORES, 2 * CORES]);
    tree.grow("root", labels, &|_| if mode == "mixed" { CORES } else { claimed });
    let limited = tree.leaves[tree.rng.usize(..tree.leaves.len())].0.clone();
    let factor = pick(&mut tree.rng, &["1", "2"]);
    tree.set(&format!("root.{limited}"), "user-limit-factor", factor);
    let Tree { mut rng, settings, leaves, .. } = tree;

    let mut nodes = Vec::new();
    for label in labels.iter().copied().map(Some).chain([None]) {
        for cores in pick(&mut rng, &[&[200, 200][..], &[80, 120, 200], &[100; 4]]) {
            nodes.push(json!({"name": format!("n{}", nodes.len()), "label": label, "memory": cores * 1024, "vcores": cores}));
        }
    }
    let (size, mut jobs) = (pick(&mut rng, &[1, 2, 4]), Vec::new());
    for (queue, labels, default) in leaves {
        for label in labels.into_iter().filter(|it| Some(*it) != default).map(Some).chain([None]) {
            if rng.u32(..100) < 65 {
                let (name, count) =
                    (format!("j{}", jobs.len()), pick(&mut rng, &[20, 60, 160, 1200]) / size);
                jobs.push(json!({"name": name, "queue": queue, "user": queue, "label": label, "home": label.or(default).unwrap_or(""), "count": count, "memory": size * 1024, "vcores": size}));
            }
        }
    }
    let labels = Value::from_iter(labels.iter().map(|it| (*it, rng.u32(..100) < 30)));
    json!({"config": xml(&settings), "labels": labels, "nodes": nodes, "jobs": jobs, "limited": limited})
}

fn constraint(rng: &mut Rng, depth: u32) -> String {
    let scope = pick(rng, &["NODE", "RACK"]);
    let targets = pick(rng, &["all/db", "not-self/db", "all/web", "all/db,all/web", "db"]);
    match rng.u32(if depth == 0 { 2..7 } else { 0..7 }) {
        at @ (0 | 1) => format!(
            "{}({}:{})",
            ["AND", "OR"][at as usize],
            constraint(rng, depth - 1),
            constraint(rng, depth - 1)
        ),
        2 => format!("IN,{scope},{targets}"),
        3 => format!("NOTIN,{scope},{targets}"),
        4 => format!("CARDINALITY,{scope},{targets},{},{}", rng.u32(0..=1), rng.u32(1..=3)),
        _ => format!(
            "{}{}{}",
            pick(rng, &["java", "os"]),
            pick(rng, &["=", "!="]),
            pick(rng, &["8", "11"])
        ),
    }
}

/// One job, `probe`, among others that are pinned. Each node has room for one of its tasks, and it
/// has one for each, so it ends up on exactly the nodes that it may use.
pub(crate) fn probe(seed: u64) -> Value {
    let mut rng = Rng::with_seed(seed);
    let (names, mut nodes, mut jobs) =
        (Vec::from_iter((0..rng.u32(4..9)).map(|at| format!("n{at}"))), Vec::new(), Vec::new());
    for name in &names {
        let (mut attributes, mut cores) = (json!({"host": name}), 8);
        ["java", "os"]
            .into_iter()
            .filter(|_| rng.bool())
            .collect::<Vec<_>>()
            .into_iter()
            .for_each(|key| attributes[key] = pick(&mut rng, &["8", "11"]).into());
        for tag in ["db", "web"] {
            let count = pick(&mut rng, &[0, 0, 0, 1, 2]);
            let pinned = json!({
                "name": format!("{tag}-{name}"), "queue": "default", "user": "u", "count": count, "memory": 1024, "vcores": 1,
                "tag": tag, "constraint": format!("host={name}"),
            });
            jobs.extend((count > 0).then_some(pinned));
            cores += count;
        }
        let rack = pick(&mut rng, &["r1", "r2", "r3"]);
        nodes.push(json!({"name": name, "rack": rack, "memory": cores * 1024, "vcores": cores, "attributes": attributes}));
    }
    let mut probe = json!({"name": "probe", "stage": 1, "queue": "default", "user": "u", "count": names.len(), "memory": 8192, "vcores": 8});
    let mut some = |all: &[&str], percent: u32| {
        Vec::from_iter(all.iter().filter(|_| rng.u32(..100) < percent).map(|it| it.to_string()))
    };
    let hosts = Vec::from_iter(names.iter().map(String::as_str));
    probe["blacklist"] = [some(&hosts, 12), some(&["/r1", "/r2"], 12)].concat().into();
    if seed.is_multiple_of(3) {
        (probe["hosts"], probe["racks"]) =
            (some(&hosts, 35).into(), some(&["r1", "r2", "r3"], 20).into());
    } else {
        (probe["tag"], probe["constraint"]) = ("probe".into(), constraint(&mut rng, 2).into());
    }
    jobs.push(probe);
    json!({"config": xml(&format!("{BASE}.root.queues=default; .root.default.capacity=100")), "nodes": nodes, "jobs": jobs})
}
