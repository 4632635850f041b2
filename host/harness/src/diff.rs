//! One workload under two sets of policies: who gains, who loses, and where they part.

use std::cmp::Ordering;
use std::io;

use heddle_scenario::Scenario;
use heddle_sim::{Event, Observer, Policies, Row, Simulation, Summary};
use indexmap::{IndexMap, IndexSet};
use serde::Serialize;

use crate::Json;

/// What the tasks of one queue or partition have got.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Figures {
    /// In seconds.
    pub mean_wait: f64,
    /// In seconds.
    pub p99_wait: f64,
    /// How many have finished.
    pub finished: u64,
    /// How many were never placed.
    pub never_ran: u64,
    /// How often one was evicted.
    pub evictions: u64,
}

impl Figures {
    fn of(Row { tasks, waiting, evictions, .. }: &Row) -> Self {
        let (mean_wait, p99_wait) = (waiting.mean, waiting.p99);
        Self {
            mean_wait,
            p99_wait,
            finished: tasks.finished,
            never_ran: tasks.never_ran,
            evictions: *evictions,
        }
    }
}

/// One queue or partition in both runs.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Change {
    /// Its name.
    pub name: String,
    /// `gains`, `loses` or `same`. The first of these that differs decides: tasks that never ran,
    /// tasks finished, the mean wait, evictions.
    pub verdict: &'static str,
    /// Under the old policies.
    pub old: Figures,
    /// Under the new.
    pub new: Figures,
}

impl Change {
    fn new(name: &str, old: Option<&Row>, new: Option<&Row>) -> Self {
        let [old, new] = [old, new].map(|row| row.map(Figures::of).unwrap_or_default());
        let order = old.never_ran.cmp(&new.never_ran).then(new.finished.cmp(&old.finished));
        let order = order
            .then(old.mean_wait.total_cmp(&new.mean_wait))
            .then(old.evictions.cmp(&new.evictions));
        let verdict = match order {
            Ordering::Greater => "gains",
            Ordering::Less => "loses",
            Ordering::Equal => "same",
        };
        Self { name: name.to_owned(), verdict, old, new }
    }
}

/// The first decision that differs, as lines of the event log.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Divergence {
    /// How many decisions are the same before it.
    pub after: usize,
    /// `None` if the old run has ended.
    pub old: Option<Json>,
    /// `None` if the new one has.
    pub new: Option<Json>,
}

/// Two runs, compared.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Diff {
    /// All tasks.
    pub total: Change,
    /// By the tasks' homes.
    pub partitions: Vec<Change>,
    /// By their queues.
    pub queues: Vec<Change>,
    /// `None` if every decision is the same.
    pub first_difference: Option<Divergence>,
    /// The old run.
    pub old: Summary,
    /// The new run.
    pub new: Summary,
}

/// Runs both, each with a timeline if `with_timeline`.
pub fn diff(old: (&Scenario, &Policies), new: (&Scenario, &Policies), with_timeline: bool) -> Diff {
    let run = |(scenario, policies), observer: &mut dyn Observer| {
        let simulation = Simulation::new(scenario, policies);
        let simulation = if with_timeline { simulation.with_timeline() } else { simulation };
        simulation.run(observer).expect("these observers never fail")
    };
    let mut first = Decisions::default();
    let old = run(old, &mut first);
    let mut second = Follower { old: first.0.lines(), same: 0, divergence: None };
    let new = run(new, &mut second);
    second.compare(None);

    Diff {
        total: Change::new("(all)", Some(&old.total), Some(&new.total)),
        partitions: changes([&old, &new].map(|run| run.partitions.iter().collect())),
        queues: changes([&old, &new].map(|run| run.queues.iter().collect())),
        first_difference: second.divergence,
        old,
        new,
    }
}

fn changes([old, new]: [IndexMap<&String, &Row>; 2]) -> Vec<Change> {
    let with_tasks = old.iter().chain(&new).filter(|(_, row)| row.tasks.submitted > 0);
    let names = IndexSet::<_>::from_iter(with_tasks.map(|(name, _)| *name));
    names
        .into_iter()
        .map(|name| Change::new(name, old.get(name).copied(), new.get(name).copied()))
        .collect()
}

/// An event as a line, unless it is no decision. A policy's wording is none either.
fn decision(event: &Event<'_>) -> Option<String> {
    let mut event = *event;
    match event.event {
        "policy-fault" | "invalid-grant" => return None,
        "trust" => event.reason = None,
        _ => {}
    }
    serde_json::to_string(&event).ok()
}

#[derive(Default)]
struct Decisions(String);

impl Observer for Decisions {
    fn event(&mut self, event: &Event<'_>) -> io::Result<()> {
        self.0.extend(decision(event).map(|line| line + "\n"));
        Ok(())
    }
}

struct Follower<'a> {
    old: std::str::Lines<'a>,
    same: usize,
    divergence: Option<Divergence>,
}

impl Follower<'_> {
    fn compare(&mut self, new: Option<&str>) {
        match self.old.next() {
            _ if self.divergence.is_some() => {}
            old if old == new => self.same += 1,
            old => {
                let [old, new] = [old, new].map(|line| serde_json::from_str(line?).ok());
                self.divergence = Some(Divergence { after: self.same, old, new });
            }
        }
    }
}

impl Observer for Follower<'_> {
    fn wants_events(&self) -> bool {
        self.divergence.is_none()
    }

    fn event(&mut self, event: &Event<'_>) -> io::Result<()> {
        decision(event).inspect(|line| self.compare(Some(line)));
        Ok(())
    }
}
