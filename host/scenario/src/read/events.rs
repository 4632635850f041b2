//! `events`.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use heddle_core::policy::Kind;
use heddle_core::{Config, Error, Scheduler, Time};
use heddle_grammar::did_you_mean;

use super::nodes::Nodes;
use super::{evidence, policies, world};
use crate::Event;
use crate::compact::CompactNode;
use crate::value::{Result, Value};

const KEYS: &[&str] = &[
    "at",
    "node-add",
    "node-down",
    "node-drain",
    "node-up",
    "attributes",
    "evidence",
    "policies",
    "data",
    "cancel",
    "stop-queue",
    "start-queue",
];

/// Events whose names are not yet checked.
#[derive(Default)]
pub(super) struct Timeline {
    events: Vec<(Time, Event, Value)>,
    assigned: BTreeMap<String, BTreeSet<String>>,
}

impl Timeline {
    /// The values that events give to an attribute.
    pub(super) fn assigned(&self, key: &str) -> impl Iterator<Item = &String> {
        self.assigned.get(key).into_iter().flatten()
    }

    pub(super) fn has_trust_policy(&self) -> bool {
        let is_one = |it: &Event| matches!(it, Event::Policy(it) if it.kind == Kind::Trust);
        self.events.iter().any(|(_, event, _)| is_one(event))
    }
}

pub(super) fn read(items: &[Value], nodes: &mut Nodes) -> Result<Timeline> {
    let mut timeline = Timeline::default();
    for item in items {
        let at = item.fields(KEYS)?.required("at")?.time()?;
        let mut actions = item.entries()?.filter(|(key, _)| key.as_text() != Some("at"));
        let (Some((key, value)), None) = (actions.next(), actions.next()) else {
            return Err(
                item.error(format!("an event needs exactly one of {}", KEYS[1..].join(", ")))
            );
        };
        let events = match key.text()? {
            "node-add" => {
                let added =
                    nodes.read(value.clone())?.iter().map(|(node, _)| node.to_spec()).collect();
                let evidence = nodes.evidence.drain(..).map(|(node, it)| Event::Evidence(node, it));
                [Event::NodeAdd(added)].into_iter().chain(evidence).collect()
            }
            "evidence" => new_evidence(value)?,
            "node-down" => vec![Event::NodeDown(value.name()?)],
            "node-drain" => vec![drain(value, at)?],
            "node-up" => vec![Event::NodeUp(value.name()?)],
            "attributes" => vec![attributes(value, &mut timeline)?],
            "policies" => policy_changes(value)?,
            "data" => vec![Event::Data(world::data_changes(value)?)],
            "cancel" => vec![Event::Cancel(value.name()?)],
            key => vec![Event::QueueStopped(value.name()?, key == "stop-queue")],
        };
        timeline.events.extend(events.into_iter().map(|event| (at, event, value.clone())));
    }
    timeline.events.sort_by_key(|(at, ..)| *at);
    Ok(timeline)
}

/// A node's name, or a map that has a deadline too.
fn drain(value: &Value, at: Time) -> Result<Event> {
    if value.as_text().is_some() {
        return Ok(Event::NodeDrain(value.name()?, None));
    }
    let fields = value.fields(&["node", "deadline"])?;
    let deadline = fields.read("deadline", Value::time)?;
    if let Some(deadline) = deadline.filter(|deadline| *deadline < at) {
        let cause = format!("the deadline, {deadline}, is before the event; it counts from time 0");
        return Err(fields.required("deadline")?.error(cause));
    }
    Ok(Event::NodeDrain(fields.required("node")?.name()?, deadline))
}

fn attributes(value: &Value, timeline: &mut Timeline) -> Result<Event> {
    let fields = value.fields(&["node", "set"])?;
    let mut changes = Vec::new();
    for (key, text) in fields.required("set")?.entries()? {
        let read =
            if key.as_text() == Some("partition") { Value::name } else { Value::line_of_text };
        let (key, text) = (key.name()?, (!text.is_null()).then(|| read(text)).transpose()?);
        timeline.assigned.entry(key.clone()).or_default().extend(text.clone());
        changes.push((key, text));
    }
    Ok(Event::Attributes(fields.required("node")?.name()?, changes))
}

fn new_evidence(value: &Value) -> Result<Vec<Event>> {
    let fields = value.fields(evidence::EVENT_KEYS)?;
    let node = fields.required("node")?.name()?;
    let has_rebooted = fields.read("reboot", Value::bool)? == Some(true);
    let reboot = has_rebooted.then(|| Event::Reboot(node.clone()));
    Ok(reboot.into_iter().chain([Event::Evidence(node, evidence::read(fields)?)]).collect())
}

fn policy_changes(value: &Value) -> Result<Vec<Event>> {
    let fields = value.fields(&["sharing", "partitions", "trust", "ceiling"])?;
    let mut events =
        Vec::from_iter(fields.read("sharing", |it| policies::read(it, None).map(Event::Policy))?);
    for (partition, policy) in fields.entries("partitions")? {
        let partition = partition.name()?;
        events.push(if policy.is_null() {
            Event::PolicyRemoved(partition)
        } else {
            Event::Policy(policies::read(policy, Some(partition))?)
        });
    }
    match fields.raw("ceiling") {
        Some(nothing) if nothing.is_null() => events.push(Event::CeilingRemoved),
        Some(policy) => events.push(Event::Policy(policies::read_ceiling(policy)?)),
        None => {}
    }
    events.extend(fields.read("trust", policies::read_trust)?.map(Event::Policy));
    if events.is_empty() { Err(value.error("this event names no policy")) } else { Ok(events) }
}

/// Plays the events on a cluster without work, so that a run cannot fail on one.
pub(super) fn check(
    timeline: Timeline,
    config: &Config,
    nodes: &[(CompactNode, Value)],
    data: &[(String, String)],
    jobs: &HashSet<String>,
) -> Result<Vec<(Time, Event)>> {
    let Some((.., first)) = timeline.events.first() else { return Ok(Vec::new()) };
    let mut cluster = Scheduler::new(config).map_err(|error| first.error(error))?;
    nodes.iter().try_for_each(|(node, source)| {
        cluster.add_node(&node.to_spec()).map(drop).map_err(|error| source.blame_for(&error))
    })?;
    for (key, value) in data {
        cluster.set_data(key, Some(value)).map_err(|error| first.error(error))?;
    }
    let mut events = Vec::new();
    for (at, event, source) in timeline.events {
        if let Event::Cancel(job) = &event {
            check_job(job, &source, jobs)?;
        }
        event.apply(&mut cluster).map_err(|error| source.blame_for(&error))?;
        events.push((at, event));
    }
    Ok(events)
}

pub(super) fn check_job(name: &str, place: &Value, jobs: &HashSet<String>) -> Result<()> {
    if jobs.contains(name) {
        return Ok(());
    }
    Err(place.error(format!(
        "there is no job `{name}`{}",
        did_you_mean(name, jobs.iter().map(String::as_str))
    )))
}

impl Event {
    /// Tells a scheduler of the event. It fails only on a cluster that is not the scenario's.
    pub fn apply(&self, scheduler: &mut Scheduler) -> std::result::Result<(), Error> {
        match self {
            Self::NodeAdd(nodes) => {
                nodes.iter().try_for_each(|node| scheduler.add_node(node).map(drop))?
            }
            Self::NodeDown(name) => scheduler.node_down(scheduler.find_node(name)?),
            Self::NodeDrain(name, None) => scheduler.drain_node(scheduler.find_node(name)?),
            Self::NodeDrain(name, Some(deadline)) => {
                scheduler.drain_node_by(scheduler.find_node(name)?, *deadline)
            }
            Self::NodeUp(name) => scheduler.node_up(scheduler.find_node(name)?),
            Self::Attributes(name, changes) => {
                let node = scheduler.find_node(name)?;
                changes.iter().try_for_each(|(key, value)| {
                    scheduler.set_attribute(node, key, value.as_deref())
                })?;
            }
            Self::Evidence(name, claims) => {
                _ = scheduler.submit_evidence(
                    scheduler.find_node(name)?,
                    claims.clone(),
                    scheduler.now(),
                )
            }
            Self::Reboot(name) => scheduler.forget_evidence(scheduler.find_node(name)?),
            Self::Policy(policy) => policy.install(scheduler)?,
            Self::PolicyRemoved(partition) => {
                scheduler.remove_policy(scheduler.find_partition(partition)?)
            }
            Self::CeilingRemoved => scheduler.remove_ceiling(),
            Self::Data(changes) => {
                for (key, value) in changes {
                    scheduler.set_data(key, value.as_deref())?;
                }
            }
            Self::Cancel(name) => {
                scheduler.job(name).into_iter().for_each(|job| scheduler.cancel(job))
            }
            Self::QueueStopped(path, stopped) => scheduler.set_queue_stopped(path, *stopped)?,
        }
        Ok(())
    }
}
