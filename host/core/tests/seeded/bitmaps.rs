//! The bitmaps agree with a plain evaluation on each node, also after nodes come and change.

use fastrand::Rng;
use heddle_core::{Config, Decision, JobSpec, NodeSpec, Scheduler, TaskSpec};
use heddle_grammar::{Dialect, Expr, parse};

use crate::generate::pick;
use crate::plain::{self, Around, Attributes, Tenant};

const KEYS: [&str; 4] = ["a", "b", "c", "rack"];
const VALUES: [&str; 10] = ["true", "false", "1", "12.4", "12.10", "1.2.3", "v2", "2Gi", "x", "xy"];

fn expression(rng: &mut Rng, depth: u32) -> String {
    let (key, value) = (pick(rng, &KEYS), pick(rng, &VALUES));
    let order = pick(rng, &["<", "<=", ">", ">="]);
    match rng.u32(if depth == 0 { 3..11 } else { 0..6 }) {
        0 => format!("!({})", expression(rng, depth - 1)),
        1 => format!("({} && {})", expression(rng, depth - 1), expression(rng, depth - 1)),
        2 => format!("({} || {})", expression(rng, depth - 1), expression(rng, depth - 1)),
        3 => format!("{key} {order} {}", pick(rng, &VALUES[2..8])),
        4 => format!("{key} in ({value}, {})", pick(rng, &VALUES)),
        5 => {
            let (whose, comparison) =
                (pick(rng, &["all/", "not-self/", "job/db/", ""]), pick(rng, &["==", "!=", order]));
            format!(
                "count({whose}db, {}) {comparison} {}",
                pick(rng, &["node", key]),
                rng.u32(0..4)
            )
        }
        6 if rng.bool() => {
            let (domains, among) = (rng.u32(0..4), pick(rng, &["true", "has(a)", "b != true"]));
            format!(
                "skew(all/db, {key}, domains {domains}, where {among}) {order} {}",
                rng.u32(0..3)
            )
        }
        6 => format!("{key} != {value}"),
        7 => format!("has({key})"),
        8 => format!("node =~ '{}$'", rng.u32(0..10)),
        9 => "has(missing)".to_owned(),
        _ => key.to_owned(),
    }
}

struct Cluster {
    scheduler: Scheduler,
    nodes: Vec<Attributes>,
}

impl Cluster {
    fn add_node(&mut self, rng: &mut Rng) {
        let mut node = NodeSpec::new(format!("n{}", self.nodes.len()));
        node.resources.insert("cpu".into(), rng.u32(0..3).into());
        self.scheduler.add_node(&node).unwrap();
        self.nodes.push([("node".to_owned(), node.name)].into());
        (0..rng.u32(0..6)).for_each(|_| self.change(self.nodes.len() - 1, rng));
    }

    fn change(&mut self, index: usize, rng: &mut Rng) {
        // `c` comes to have enough values for its order to be kept.
        let (key, own) = (pick(rng, &KEYS), format!("{}.{}", rng.u32(0..30), rng.u32(0..300)));
        let value = if key == "c" && rng.u32(0..5) > 0 { &own } else { pick(rng, &VALUES) };
        let value = (rng.u32(0..5) > 0).then_some(value);
        let node = self.scheduler.node(&format!("n{index}")).unwrap();
        self.scheduler.set_attribute(node, key, value).unwrap();
        self.nodes[index].remove(key);
        self.nodes[index].extend(value.map(|value| (key.to_owned(), value.to_owned())));
    }
}

#[test]
fn bitmaps_equal_a_plain_evaluation() {
    let (mut matches, mut misses) = (0, 0);
    for seed in 0..60 {
        let rng = &mut Rng::with_seed(seed);
        let mut cluster =
            Cluster { scheduler: Scheduler::new(&Config::default()).unwrap(), nodes: Vec::new() };
        // Large enough, at times, for a value to outgrow its list and get a bitmap.
        (0..pick(rng, &[1, 63, 64, 200, 900])).for_each(|_| cluster.add_node(rng));
        let exprs: Vec<Expr> =
            (0..15).map(|_| parse(&expression(rng, 3), Dialect::Native).unwrap()).collect();
        let mut db = JobSpec::new("db", vec![TaskSpec::new("db", rng.u32(1..40))]);
        db.tasks[0].resources.insert("cpu".into(), 1.into());
        let asker = JobSpec::new("asker", vec![TaskSpec::new("asker", 1)]);
        let mut hosts = Vec::new();

        // From the second round on, the bitmaps are the first round's, patched.
        for round in 0..4 {
            let running: Vec<_> = hosts
                .iter()
                .map(|host: &usize| Tenant {
                    job: &db,
                    task: &db.tasks[0],
                    node: &cluster.nodes[*host],
                })
                .collect();
            for expr in &exprs {
                let holds = |node| {
                    plain::holds(
                        expr,
                        Tenant { job: &asker, task: &asker.tasks[0], node },
                        Around {
                            running: &running,
                            occupants: &[],
                            nodes: &Vec::from_iter(&cluster.nodes),
                        },
                    )
                };
                let expected: Vec<_> = (0..cluster.nodes.len())
                    .filter(|index| holds(&cluster.nodes[*index]))
                    .collect();
                let found: Vec<_> = cluster
                    .scheduler
                    .matching_nodes(expr)
                    .unwrap()
                    .iter()
                    .map(|node| node.index())
                    .collect();
                assert_eq!(found, expected, "seed {seed}, round {round}: {expr}");
                (matches, misses) =
                    (matches + found.len(), misses + cluster.nodes.len() - found.len());
            }
            if round == 1 {
                cluster.scheduler.submit(&db).unwrap();
            }
            (0..20).for_each(|_| cluster.change(rng.usize(..cluster.nodes.len()), rng));
            (0..3).for_each(|_| cluster.add_node(rng));
            hosts.extend(cluster.scheduler.decide().into_iter().filter_map(
                |decision| match decision {
                    Decision::Placed(placed) => Some(placed.node.index()),
                    _ => None,
                },
            ));
        }
    }
    assert!(matches.min(misses) > (matches + misses) / 5, "{matches} matches, {misses} misses");
}
