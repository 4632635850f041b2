//! `events`.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use heddle_core::policy::Kind;
use heddle_core::{Config, Error, Scheduler, Time};
use heddle_grammar::did_you_mean;
use heddle_wire::spec::{self, TextOr};

use super::nodes::Nodes;
use super::{evidence, policies, time};
use crate::Event;
use crate::compact::CompactNode;
use crate::schema::keys_of;
use crate::value::{Result, Value};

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

    /// The partitions to which events move nodes, with their places.
    pub(super) fn partitions(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.events.iter().filter_map(|(_, event, place)| {
            let Event::Attributes(_, changes) = event else { return None };
            let (_, partition) = changes.iter().find(|(key, _)| key == "partition")?;
            Some((partition.as_deref()?, place))
        })
    }

    pub(super) fn has_trust_policy(&self) -> bool {
        let is_one = |it: &Event| matches!(it, Event::Policy(it) if it.kind == Kind::Trust);
        self.events.iter().any(|(_, event, _)| is_one(event))
    }
}

pub(super) fn read(given: Vec<spec::Event>, place: &Value, nodes: &mut Nodes) -> Result<Timeline> {
    let mut timeline = Timeline::default();
    for (given, place) in place.places_of(given) {
        let mut actions = place.entries()?.iter().filter(|(key, _)| key.as_text() != Some("at"));
        let (Some((key, action)), None) = (actions.next(), actions.next()) else {
            let mut keys = keys_of::<spec::Event>();
            keys.retain(|key| key != "at");
            return Err(place.error(format!("an event needs exactly one of {}", keys.join(", "))));
        };
        let at = time(given.at);
        let events = if let Some(node) = given.node_add {
            let added = nodes.add(*node, action, action.packed())?;
            let added = added.iter().map(|(node, _)| node.to_spec()).collect();
            let evidence = nodes.evidence.drain(..).map(|(node, it)| Event::Evidence(node, it));
            [Event::NodeAdd(added)].into_iter().chain(evidence).collect()
        } else if let Some(proof) = given.evidence {
            new_evidence(*proof, action)?
        } else if let Some(node) = given.node_down {
            vec![Event::NodeDown(node)]
        } else if let Some(node) = given.node_drain {
            vec![drain(node, action, at)?]
        } else if let Some(node) = given.node_up {
            vec![Event::NodeUp(node)]
        } else if let Some(relabelling) = given.attributes {
            vec![attributes(relabelling, action, &mut timeline)?]
        } else if let Some(swap) = given.policies {
            policy_changes(*swap, action)?
        } else if let Some(job) = given.cancel {
            vec![Event::Cancel(job)]
        } else if let Some(queue) = given.stop_queue {
            vec![Event::QueueStopped(queue, true)]
        } else if let Some(queue) = given.start_queue {
            vec![Event::QueueStopped(queue, false)]
        } else if place.has("data") {
            let changes = given.data.into_iter().flatten();
            vec![Event::Data(changes.map(|(key, text)| (key, text.map(|it| it.0))).collect())]
        } else {
            return Err(key.error(format!("`{}` needs a value", key.text()?)));
        };
        timeline.events.extend(events.into_iter().map(|event| (at, event, action.clone())));
    }
    timeline.events.sort_by_key(|(at, ..)| *at);
    Ok(timeline)
}

fn drain(given: spec::NodeOrDrain, place: &Value, at: Time) -> Result<Event> {
    let (node, deadline) = match given {
        TextOr::Text(node) => (node, None),
        TextOr::Map(drain) => (drain.node, drain.deadline.map(time)),
    };
    if let Some(deadline) = deadline.filter(|deadline| *deadline < at) {
        let cause = format!("the deadline, {deadline}, is before the event; it counts from time 0");
        return Err(place.at("deadline").error(cause));
    }
    Ok(Event::NodeDrain(node, deadline))
}

fn attributes(given: spec::Relabelling, place: &Value, timeline: &mut Timeline) -> Result<Event> {
    // Unlike an attribute, a partition cannot be blank.
    place.at("set").get("partition").map(Value::name).transpose()?;
    let mut changes = Vec::new();
    for (key, text) in given.set {
        let text = text.map(|text| text.0);
        timeline.assigned.entry(key.clone()).or_default().extend(text.clone());
        changes.push((key, text));
    }
    Ok(Event::Attributes(given.node, changes))
}

fn new_evidence(given: spec::Proof, place: &Value) -> Result<Vec<Event>> {
    let spec::Proof { node, reboot, pcrs, bank, events, secure_boot } = given;
    let claims = evidence::read(spec::Evidence { pcrs, bank, events, secure_boot }, place)?;
    let reboot = (reboot == Some(true)).then(|| Event::Reboot(node.clone()));
    Ok(reboot.into_iter().chain([Event::Evidence(node, claims.into())]).collect())
}

fn policy_changes(given: spec::Swap, place: &Value) -> Result<Vec<Event>> {
    let mut events = Vec::new();
    if let Some(policy) = given.sharing {
        events.push(Event::Policy(policies::read(policy, place.at("sharing"), None)?));
    }
    for (partition, policy) in given.partitions {
        let place = place.at("partitions").at(&partition);
        events.push(match policy {
            Some(policy) => Event::Policy(policies::read(policy, place, Some(partition))?),
            None => Event::PolicyRemoved(partition),
        });
    }
    if place.has("ceiling") && given.ceiling.is_none() {
        events.push(Event::CeilingRemoved);
    }
    let others = policies::ceiling_and_trust(given.ceiling, given.trust, place)?;
    events.extend(others.into_iter().map(Event::Policy));
    if events.is_empty() { Err(place.error("this event names no policy")) } else { Ok(events) }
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
