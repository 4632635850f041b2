//! Pods, nodes and Secrets in memory, with the real driver and engine on them.
//!
//! It stands in for the API server only as far as the driver can tell: it applies each write, and
//! sends the changed object as a watch would. `tests/kube` has the real one.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use heddle_scenario::{Diagnostic, Scenario};
use heddle_server::embed::{Config, ConfigSource, Embedding, Headless};
use k8s_openapi::api::core::v1 as k8s;
use k8s_openapi::jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::mpsc::UnboundedReceiver;

use crate::api::{Outbox, Outcome, Records, Target, Write};
use crate::config;
use crate::driver::{Driver, Inbox, Input};
use crate::object::{Key, Kind, Object, Watched, eviction_marks};

const TICK: Duration = Duration::from_millis(500);

struct Text(Mutex<String>);

impl ConfigSource for Text {
    fn read(&self) -> Result<Config, Diagnostic> {
        Scenario::parse("cluster.yaml", &self.0.lock().unwrap()).map(config::for_kubernetes)
    }

    fn stamp(&self) -> u64 {
        0
    }
}

struct Leader {
    engine: Headless,
    inbox: Inbox,
    writes: UnboundedReceiver<Write>,
}

pub(super) struct Cluster {
    config: Arc<Text>,
    nodes: Vec<Value>,
    pods: BTreeMap<String, Value>,
    pub(super) records: BTreeMap<String, String>,
    /// The state of trust that each node shows.
    pub(super) trust: BTreeMap<String, String>,
    /// Pods that a disruption budget keeps from being evicted.
    pub(super) protected: Vec<&'static str>,
    /// The names of the pods that have been bound, in order.
    pub(super) bindings: Vec<String>,
    leader: Option<Leader>,
    passed: Duration,
}

fn read<T: Watched + DeserializeOwned>(json: &Value) -> (Key, Object) {
    let object = T::deserialize(json).unwrap();
    (object.key(), object.read("heddle"))
}

fn name_of(pod: &Target) -> String {
    pod.key.split_once('/').unwrap().1.to_owned()
}

impl Cluster {
    /// Each node has a name, a partition and a number of CPUs. It has no leader yet.
    pub(super) fn prepare(config: &str, nodes: &[(&str, &str, u32)]) -> Self {
        let node = |(name, partition, cpu): &(&str, &str, u32)| {
            json!({
                "metadata": {"name": name, "labels": {"heddle/partition": partition}},
                "status": {"allocatable": {"cpu": cpu.to_string(), "pods": "110"}},
            })
        };
        Self {
            config: Arc::new(Text(Mutex::new(config.into()))),
            nodes: nodes.iter().map(node).collect(),
            pods: BTreeMap::new(),
            records: BTreeMap::new(),
            trust: BTreeMap::new(),
            protected: Vec::new(),
            bindings: Vec::new(),
            leader: None,
            passed: Duration::ZERO,
        }
    }

    pub(super) fn new(config: &str, nodes: &[(&str, &str, u32)]) -> Self {
        let mut cluster = Self::prepare(config, nodes);
        cluster.elect();
        cluster
    }

    /// Starts a new leader. What the old one has not written is lost.
    pub(super) fn elect(&mut self) {
        self.leader = None;
        let (inbox, (outbox, writes)) = (Inbox::default(), Outbox::new());
        inbox.send(Input::Replace(Kind::Node, self.nodes.iter().map(read::<k8s::Node>).collect()));
        inbox.send(Input::Replace(Kind::Pod, self.pods.values().map(read::<k8s::Pod>).collect()));
        let embedding = Embedding {
            bell: inbox.bell.clone(),
            records: Box::new(Records { stored: self.records.clone(), outbox: outbox.clone() }),
            driver: Box::new(Driver::new(inbox.clone(), outbox)),
            config: self.config.clone(),
            reserved: config::RESERVED,
            admin_token: String::new(),
            components: None,
        };
        let engine = Headless::start(embedding, self.passed).unwrap();
        self.leader = Some(Leader { engine, inbox, writes });
        self.settle();
    }

    pub(super) fn engine(&self) -> &Headless {
        &self.leader.as_ref().unwrap().engine
    }

    fn send(&self, input: Input) {
        self.leader.as_ref().unwrap().inbox.send(input);
    }

    pub(super) fn reconfigure(&mut self, config: &str) {
        *self.config.0.lock().unwrap() = config.into();
        self.engine().reload().unwrap();
        self.settle();
    }

    /// `marks` are its labels and its annotations.
    pub(super) fn create(&mut self, name: &str, cpu: u32, marks: Value) {
        let pod = json!({
            "metadata": {
                "name": name, "namespace": "team", "uid": name, "labels": marks, "annotations": marks,
                "creationTimestamp": Timestamp::now().to_string(),
            },
            "spec": {
                "schedulerName": "heddle",
                "containers": [{"name": "main", "resources": {"requests": {"cpu": cpu.to_string()}}}],
            },
        });
        self.pods.insert(name.into(), pod);
        self.change(name, |_| ());
        self.settle();
    }

    /// As when the kubelet has ended it.
    pub(super) fn delete(&mut self, name: &str) {
        self.pods.remove(name).unwrap();
        self.send(Input::Remove(Kind::Pod, format!("team/{name}").into()));
        self.settle();
    }

    pub(super) fn pod(&self, name: &str) -> &Value {
        &self.pods[name]
    }

    pub(super) fn node_of(&self, pod: &str) -> Option<&str> {
        self.pod(pod)["spec"]["nodeName"].as_str()
    }

    pub(super) fn is_terminating(&self, pod: &str) -> bool {
        self.pod(pod)["metadata"]["deletionTimestamp"].is_string()
    }

    pub(super) fn pass(&mut self, seconds: u32) {
        for _ in 0..2 * seconds {
            self.passed += TICK;
            self.engine().pass(TICK);
            self.settle();
        }
    }

    fn settle(&mut self) {
        loop {
            let leader = self.leader.as_mut().unwrap();
            leader.engine.settle();
            let Ok(write) = leader.writes.try_recv() else { return };
            self.apply(write);
        }
    }

    fn change(&mut self, name: &str, change: impl FnOnce(&mut Value)) {
        let Some(pod) = self.pods.get_mut(name) else { return };
        change(pod);
        let (key, object) = read::<k8s::Pod>(pod);
        self.send(Input::Put(key, object));
    }

    fn apply(&mut self, write: Write) {
        match write {
            Write::Bind { pod, node, marks } => {
                self.bindings.push(name_of(&pod));
                self.change(&name_of(&pod), |json| {
                    json["spec"]["nodeName"] = node.as_str().into();
                    annotate(json, &marks);
                });
                self.send(Input::Outcome(pod, Outcome::Bound(node)));
            }
            Write::Evict { pod, eviction: Some(eviction) } if eviction.is_final => {
                if self.protected.contains(&name_of(&pod).as_str()) {
                    return self
                        .send(Input::Outcome(pod, Outcome::EvictionRefused("a budget".into())));
                }
                self.change(&name_of(&pod), |json| {
                    json["metadata"]["deletionTimestamp"] = Timestamp::now().to_string().into();
                    annotate(json, &eviction_marks(Some(eviction)));
                });
                self.send(Input::Outcome(pod, Outcome::Evicted(eviction.reason)));
            }
            Write::Evict { pod, eviction } => {
                self.change(&name_of(&pod), |json| annotate(json, &eviction_marks(eviction)));
            }
            Write::Condition { pod, message, .. } => self.change(&name_of(&pod), |json| {
                let condition =
                    json!({"type": "PodScheduled", "status": "False", "message": message});
                json["status"]["conditions"] = json!([condition]);
            }),
            Write::Trust { node, shown } => {
                self.trust.insert(node.to_string(), shown.state.unwrap_or_default());
            }
            Write::Record { name, json: Some(json) } => drop(self.records.insert(name, json)),
            Write::Record { name, json: None } => drop(self.records.remove(&name)),
            // A binding is carried out at once, so there is none to withdraw.
            Write::Withdraw(..) | Write::Event(..) | Write::Info { .. } => {}
        }
    }
}

/// As a merge patch does: a null removes its key.
fn annotate(pod: &mut Value, marks: &Value) {
    let annotations = pod["metadata"]["annotations"].as_object_mut().unwrap();
    annotations.extend(marks.as_object().unwrap().clone());
    annotations.retain(|_, value| !value.is_null());
}
