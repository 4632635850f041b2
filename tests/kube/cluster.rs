//! A control plane with Heddle on it, and the nodes and pods of a test.

use std::collections::BTreeMap;
use std::ops::{Deref, DerefMut};

use heddle_client::Client;
use heddle_units::Quantity;
use serde_json::{Value, json};

use crate::kubernetes::{ControlPlane, Process, free_port, greeting, until};

pub(crate) const PODS: &str = "/api/v1/namespaces/default/pods";

pub(crate) struct Cluster {
    pub(crate) heddle: Option<Process>,
    pub(crate) address: String,
    token: String,
    plane: ControlPlane,
}

impl Deref for Cluster {
    type Target = ControlPlane;

    fn deref(&self) -> &ControlPlane {
        &self.plane
    }
}

impl DerefMut for Cluster {
    fn deref_mut(&mut self) -> &mut ControlPlane {
        &mut self.plane
    }
}

/// Merges maps key by key, and replaces all else.
pub(crate) fn merged(mut base: Value, more: Value) -> Value {
    let Value::Object(more) = more else { return more };
    base = if base.is_object() { base } else { json!({}) };
    for (key, value) in more {
        base[&key] = merged(base[&key].take(), value);
    }
    base
}

/// A pod of Heddle's in `default`. The labels are as in `a=b c=d`, with `heddle/` left out.
pub(crate) fn pod(name: &str, cpu: u32, labels: &str) -> Value {
    let labels = labels.split_whitespace().filter_map(|it| it.split_once('='));
    let labels = Value::from_iter(labels.map(|(key, value)| (format!("heddle/{key}"), value)));
    json!({
        "metadata": {"name": name, "labels": labels},
        "spec": {"schedulerName": "heddle", "containers": [{"name": "c", "image": "x", "resources": {"requests": {"cpu": cpu}}}]},
    })
}

pub(crate) fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

impl Cluster {
    /// The nodes are as in `name=cpus name=cpus:partition`. Heddle has not started.
    pub(crate) fn prepare(config: &str, nodes: &str) -> Self {
        let address = format!("127.0.0.1:{}", free_port());
        let cluster =
            Self { heddle: None, address, token: String::new(), plane: ControlPlane::start() };
        cluster.write("cluster.yaml", config);
        nodes.split_whitespace().for_each(|it| cluster.add_node(it));
        cluster
    }

    pub(crate) fn new(config: &str, nodes: &str) -> Self {
        let mut cluster = Self::prepare(config, nodes);
        cluster.start(&[]);
        cluster
    }

    /// If Heddle runs, it gets `kill -9` first.
    pub(crate) fn start(&mut self, flags: &[&str]) {
        self.heddle = None;
        let mut heddle = self.launch(
            "heddle",
            &[&["--listen", &self.address, "--lease-duration=3s"], flags].concat(),
        );
        (self.token, self.heddle) = (greeting(&mut heddle).1, Some(heddle));
    }

    pub(crate) fn signal(&self, signal: rustix::process::Signal) {
        let pid = rustix::process::Pid::from_child(&self.heddle.as_ref().unwrap().0);
        rustix::process::kill_process(pid, signal).unwrap();
    }

    pub(crate) fn add_node(&self, node: &str) {
        let (name, rest) = node.split_once('=').unwrap();
        let (cpus, partition) = rest.split_once(':').unwrap_or((rest, "default"));
        let labels = json!({"kubernetes.io/hostname": name, "heddle/partition": partition});
        let node = json!({"metadata": {"name": name, "labels": labels}, "status": {"capacity": {"cpu": cpus, "pods": 110}}});
        self.send("POST", "/api/v1/nodes", &node);
    }

    /// The API server admits pods by a cache of the classes, so this waits until that has the new one.
    pub(crate) fn add_priority_class(&self, name: &str, value: i32, policy: &str) {
        let class = json!({"metadata": {"name": name}, "value": value, "preemptionPolicy": policy});
        self.send("POST", "/apis/scheduling.k8s.io/v1/priorityclasses", &class);
        let probe = merged(pod("probe", 1, ""), json!({"spec": {"priorityClassName": name}}));
        until("the class is known", || {
            self.call("POST", &format!("{PODS}?dryRun=All"), &probe).0 == 200
        });
    }

    #[track_caller]
    pub(crate) fn create(&self, pod: Value) {
        self.send("POST", PODS, &pod);
    }

    #[track_caller]
    pub(crate) fn pod(&self, name: &str) -> Value {
        self.get(&format!("{PODS}/{name}"))
    }

    #[track_caller]
    pub(crate) fn patch(&self, path: &str, patch: Value) {
        self.send("PATCH", &format!("{PODS}/{path}"), &patch);
    }

    /// As a kubelet does once it has started the containers.
    pub(crate) fn run(&self, name: &str, address: &str) {
        let status = json!({"phase": "Running", "podIP": address, "conditions": [{"type": "Ready", "status": "True"}]});
        self.patch(&format!("{name}/status"), json!({"status": status}));
    }

    /// As a kubelet does once it has stopped them.
    pub(crate) fn remove(&self, name: &str) {
        self.send("DELETE", &format!("{PODS}/{name}?gracePeriodSeconds=0"), &Value::Null);
    }

    /// Such as `a@n b@n! c@`, where `b` is being deleted and `c` waits. No node may hold more than it has.
    pub(crate) fn layout(&self) -> String {
        let millis =
            |it: &Value| text(it).parse::<Quantity>().map_or(0, |it| it.to_units(1000).unwrap());
        let (pods, mut used) = (self.get(PODS), BTreeMap::<&str, i64>::new());
        let live = items(&pods["items"]).iter().filter(|it| it["status"]["phase"] != "Succeeded");
        let words = Vec::from_iter(live.map(|pod| {
            let node = text(&pod["spec"]["nodeName"]);
            *used.entry(node).or_default() +=
                millis(&pod["spec"]["containers"][0]["resources"]["requests"]["cpu"]);
            let leaves = if pod["metadata"]["deletionTimestamp"].is_null() { "" } else { "!" };
            format!("{}@{node}{leaves}", text(&pod["metadata"]["name"]))
        }));
        for node in items(&self.get("/api/v1/nodes")["items"]) {
            let load = used.get(text(&node["metadata"]["name"])).copied().unwrap_or(0);
            assert!(
                load <= millis(&node["status"]["capacity"]["cpu"]),
                "a node is over-committed: {words:?}"
            );
        }
        words.join(" ")
    }

    #[track_caller]
    pub(crate) fn expect(&self, layout: &str) {
        let mut last = String::new();
        until(&format!("the pods are {layout}"), || {
            let seen = self.layout();
            if seen != last {
                println!("{seen}");
            }
            last = seen;
            last == layout
        });
    }

    /// Waits until a pod's condition `PodScheduled` has these words, and returns all of its message.
    #[track_caller]
    pub(crate) fn expect_reason(&self, name: &str, words: &str) -> String {
        let mut message = String::new();
        until(&format!("`{name}` waits for `{words}`"), || {
            let condition = self.pod(name)["status"]["conditions"][0].clone();
            if condition["message"] != message {
                message = text(&condition["message"]).into();
                (!message.is_empty()).then(|| println!("{name}: {message}"));
            }
            condition["status"] == "False" && message.contains(words)
        });
        message
    }

    /// Waits for an Event about a pod, and returns its note.
    #[track_caller]
    pub(crate) fn expect_event(&self, name: &str, reason: &str) -> String {
        let path =
            format!("/api/v1/events?fieldSelector=involvedObject.name={name},reason={reason}");
        until(&format!("`{name}` has the Event {reason}"), || {
            self.get(&path)["items"] != json!([])
        });
        text(&self.get(&path)["items"][0]["message"]).into()
    }

    /// Objects in YAML, whose namespace is `default` unless they say otherwise.
    #[track_caller]
    pub(crate) fn apply(&self, yaml: &str) {
        self.write("applied.yaml", yaml);
        self.kubectl(&["apply", "--namespace=default", "-f", "applied.yaml"]);
    }

    pub(crate) fn client(&self) -> Client {
        Client::new(&format!("http://{}", self.address), &self.token, None).unwrap()
    }

    /// From Heddle's own API. A refusal is `null`.
    pub(crate) fn ask(&self, path: &[&str]) -> Value {
        self.client().request("GET", path).send().unwrap_or_default()
    }

    /// `heddle` as the admin.
    pub(crate) fn admins_command(&self, arguments: &[&str]) -> std::process::Command {
        let mut command = self.command(arguments);
        command
            .env("HEDDLE_SERVER", format!("http://{}", self.address))
            .env("HEDDLE_TOKEN", &self.token);
        command
    }

    /// Both outputs.
    pub(crate) fn cli(&self, arguments: &[&str]) -> String {
        let output = self.admins_command(arguments).output().unwrap();
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    }

    /// Has the API server refuse the bindings for which a CEL expression holds.
    pub(crate) fn refuse_bindings(&self, test: &str) {
        let base = "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolic";
        let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods/binding"]});
        let validation = json!({"expression": format!("request.name != 'canary' && !({test})"), "message": "not today"});
        let spec =
            json!({"matchConstraints": {"resourceRules": [rule]}, "validations": [validation]});
        self.send(
            "POST",
            &format!("{base}ies"),
            &json!({"metadata": {"name": "test"}, "spec": spec}),
        );
        let spec = json!({"policyName": "test", "validationActions": ["Deny"]});
        self.send(
            "POST",
            &format!("{base}ybindings"),
            &json!({"metadata": {"name": "test"}, "spec": spec}),
        );
        let canary = json!({"metadata": {"name": "canary"}, "target": {"name": "a"}});
        until("bindings are refused", || {
            self.call("POST", &format!("{PODS}/canary/binding"), &canary).0 == 422
        });
    }

    pub(crate) fn allow_bindings(&self) {
        self.kubectl(&["delete", "validatingadmissionpolicybinding", "test"]);
    }
}
