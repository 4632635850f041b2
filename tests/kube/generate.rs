//! Random clusters and pods, from so few names and values that their rules often meet.

use fastrand::Rng;
use serde_json::{Value, json};

use crate::cluster::merged;

pub(crate) const NAMESPACES: [&str; 3] = ["default", "red", "blue"];
pub(crate) const ZONE: &str = "topology.kubernetes.io/zone";
const TOPOLOGIES: [&str; 4] = [ZONE, ZONE, "kubernetes.io/hostname", "rack"];
/// With values that Heddle's own language would read as booleans and numbers.
const LABELS: [(&str, &[&str]); 5] = [
    (ZONE, &["x", "y", "z"]),
    ("rack", &["r1", "r2"]),
    ("ssd", &["true", "false", "True", ""]),
    ("cores", &["4", "08", "16", "2k", "7.5"]),
    ("partition", &["p", "q"]),
];
const EFFECTS: [&str; 3] = ["NoSchedule", "NoExecute", "PreferNoSchedule"];
const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
pub(crate) const DRIVER: &str = "disk.example.com";

pub(crate) struct Generator {
    pub(crate) rng: Rng,
    /// Begins each name, so that no two seeds share one.
    pub(crate) prefix: String,
    pub(crate) nodes: Vec<String>,
    /// With the paths to which they are posted. Any but a node may have a `status` to be set afterwards.
    pub(crate) objects: Vec<(String, Value)>,
    /// The claims that bound pods use, and only one pod may.
    exclusive_claims: Vec<(&'static str, String)>,
    /// The claims that have their devices.
    pub(crate) allocated_claims: Vec<String>,
}

impl Generator {
    /// With the nodes' names.
    pub(crate) fn without_objects(seed: u64) -> Self {
        let (mut rng, prefix) = (Rng::with_seed(seed), format!("s{seed}"));
        let nodes = Vec::from_iter((0..rng.usize(3..8)).map(|at| format!("{prefix}-n{at}")));
        Self {
            rng,
            prefix,
            nodes,
            objects: Vec::new(),
            exclusive_claims: Vec::new(),
            allocated_claims: Vec::new(),
        }
    }

    /// With the nodes, and the pods that are bound to them already.
    pub(crate) fn new(seed: u64) -> Self {
        let mut it = Self::without_objects(seed);
        it.nodes.clone().iter().for_each(|name| it.add_node(name));
        (0..it.rng.usize(0..14)).for_each(|_| it.add_bound_pod());
        it
    }

    pub(crate) fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    pub(crate) fn chance(&mut self, percent: u32) -> bool {
        self.rng.u32(..100) < percent
    }

    /// `null` otherwise, which the API server takes as absent.
    pub(crate) fn maybe<T: Into<Value>>(
        &mut self,
        percent: u32,
        make: impl FnOnce(&mut Self) -> T,
    ) -> Value {
        if self.chance(percent) { make(self).into() } else { Value::Null }
    }

    pub(crate) fn some(&mut self, most: usize, mut make: impl FnMut(&mut Self) -> Value) -> Value {
        (0..self.rng.usize(1..=most)).map(|_| make(self)).collect()
    }

    pub(crate) fn name(&mut self) -> String {
        format!("{}-{:x}", self.prefix, self.rng.u32(..))
    }

    fn add_node(&mut self, name: &str) {
        let mut labels = json!({"kubernetes.io/hostname": name});
        for (key, values) in LABELS {
            if self.chance(80) {
                labels[key] = self.pick(values).into();
            }
        }
        let taints = ["a", "b"].map(|key| {
            self.chance(15).then(|| json!({"key": key, "value": self.pick(&["", "v"]), "effect": self.pick(&EFFECTS)}))
        });
        let taints = taints.into_iter().flatten();
        let spec = json!({"taints": Value::from_iter(taints), "unschedulable": self.chance(8)});
        let allocatable = json!({
            "cpu": self.pick(&["1", "2", "2500m"]), "memory": self.pick(&["1Gi", "2G"]), "pods": self.pick(&[2, 5, 110, 110]),
            "ephemeral-storage": "1Gi", "example.com/fpga": self.pick(&[0, 1, 2]),
        });
        let node = json!({"metadata": {"name": name, "labels": labels}, "spec": spec, "status": {"capacity": allocatable}});
        self.objects.push(("/api/v1/nodes".into(), node));
        let driver = json!({"name": DRIVER, "nodeID": name, "allocatable": self.maybe(60, |it| json!({"count": it.rng.u32(0..3)}))});
        self.objects.push((
            "/apis/storage.k8s.io/v1/csinodes".into(),
            json!({"metadata": {"name": name}, "spec": {"drivers": [driver]}}),
        ));
    }

    fn add_bound_pod(&mut self) {
        let (namespace, node) =
            (self.pick(&NAMESPACES[..2]), self.rng.choice(&self.nodes).unwrap().clone());
        let anti =
            self.maybe(20, |it| json!({"podAntiAffinity": {REQUIRED: it.some(1, Self::pod_term)}}));
        let spec = json!({"nodeName": node, "schedulerName": self.pick(&["heddle", "other"]), "affinity": anti});
        let mut pod = merged(self.plain_pod(namespace, true), json!({"spec": spec}));
        let held = json!({"cpu": self.pick(&["100m", "1200m"])});
        let container = json!({"name": pod["spec"]["containers"][0]["name"], "resources": {"requests": held}, "allocatedResources": held});
        let refusal = self.maybe(
            50,
            |_| json!([{"type": "PodResizePending", "status": "True", "reason": "Infeasible"}]),
        );
        pod["status"] = match self.rng.u32(..10) {
            0 => json!({"phase": self.pick(&["Succeeded", "Failed"])}),
            1 => json!({"containerStatuses": [container], "conditions": refusal}),
            2 => json!({"message": "to be deleted"}),
            _ => Value::Null,
        };
        self.objects.push((format!("/api/v1/namespaces/{namespace}/pods"), pod));
    }

    /// A pod to place, and its namespace. It adds the volumes of that to `objects`.
    pub(crate) fn probe(&mut self) -> (&'static str, Value) {
        let namespace = self.pick(&["default", "default", "red", "blue"]);
        let affinity = json!({
            "nodeAffinity": self.maybe(25, |it| json!({REQUIRED: {"nodeSelectorTerms": it.some(2, |it| it.node_term(true))}})),
            "podAffinity": self.maybe(25, |it| json!({REQUIRED: it.some(2, Self::pod_term)})),
            "podAntiAffinity": self.maybe(25, |it| json!({REQUIRED: it.some(2, Self::pod_term)})),
        });
        let spread = TOPOLOGIES[1..].iter().map(|key| self.chance(20).then(|| self.spread(key)));
        let spread = Value::from_iter(spread.flatten());
        let selector = self.maybe(15, |it| {
            let (key, values) = it.pick(&LABELS);
            json!({key: it.pick(values)})
        });
        let spec = json!({
            "affinity": affinity, "topologySpreadConstraints": spread, "nodeSelector": selector,
            "tolerations": self.maybe(50, |it| it.some(3, Self::toleration)),
        });
        (namespace, merged(self.plain_pod(namespace, false), json!({"spec": spec})))
    }

    fn plain_pod(&mut self, namespace: &'static str, is_bound: bool) -> Value {
        let mut labels = json!({"app": self.pick(&["web", "db"])});
        if self.chance(50) {
            labels["tier"] = self.pick(&["1", "2"]).into();
        }
        let (has_port, has_own_total) = (self.chance(20), self.chance(10));
        let mut ports = has_port.then(|| {
            let (port, protocol) = (self.pick(&[80, 80, 81]), self.pick(&["TCP", "TCP", "UDP"]));
            json!([{"containerPort": port, "hostPort": port, "protocol": protocol, "hostIP": self.pick(&["", "0.0.0.0", "10.0.0.1", "10.0.0.2"])}])
        });
        let starters = self.maybe(if has_own_total { 0 } else { 30 }, |it| {
            it.some(3, |it| {
                let own = json!({"restartPolicy": it.maybe(50, |_| "Always"), "ports": ports.take_if(|_| it.rng.bool())});
                merged(it.container(), own)
            })
        });
        let spec = json!({
            "containers": [merged(self.container(), json!({"ports": ports}))],
            "initContainers": starters,
            "resources": has_own_total.then(|| json!({"requests": {"cpu": self.pick(&["900m", "1500m"])}})),
            "runtimeClassName": self.maybe(15, |_| "heavy"),
            "volumes": self.maybe(20, |it| it.some(2, |it| it.volume(namespace, is_bound))),
        });
        json!({"metadata": {"name": self.name(), "labels": labels}, "spec": spec})
    }

    fn container(&mut self) -> Value {
        let mut resources =
            json!({"requests": {"cpu": self.pick(&["0", "100m", "250m", "0.5", "900m"])}});
        let more = [
            ("memory", self.pick(&["256Mi", "0.5Gi", "1e9"])),
            ("ephemeral-storage", "600Mi"),
            ("example.com/fpga", "1"),
        ];
        for (name, amount) in more {
            if self.chance(12) {
                resources["limits"][name] = amount.into();
            }
        }
        json!({"name": self.name(), "image": "x", "resources": resources})
    }

    fn volume(&mut self, namespace: &'static str, is_bound: bool) -> Value {
        let name = self.name();
        let used =
            self.exclusive_claims.iter().find(|(own, _)| *own == namespace && !is_bound).cloned();
        if let Some((_, claim)) = used.filter(|_| self.chance(30)) {
            return json!({"name": name, "persistentVolumeClaim": {"claimName": claim}});
        }
        let modes = [self.pick(&["ReadWriteOnce", "ReadWriteOncePod"])];
        self.exclusive_claims
            .extend((is_bound && modes == ["ReadWriteOncePod"]).then(|| (namespace, name.clone())));
        let spec = json!({
            "capacity": {"storage": "1Gi"}, "accessModes": modes, "csi": {"driver": DRIVER, "volumeHandle": name},
            "nodeAffinity": self.maybe(40, |it| json!({"required": {"nodeSelectorTerms": [it.node_term(false)]}})),
        });
        let labels = self.maybe(30, |it| json!({it.pick(&[ZONE, "failure-domain.beta.kubernetes.io/zone"]): it.pick(&["x", "x__y"])}));
        self.objects.push((
            "/api/v1/persistentvolumes".into(),
            json!({"metadata": {"name": name, "labels": labels}, "spec": spec}),
        ));
        let claim = json!({
            "metadata": {"name": name, "annotations": {"pv.kubernetes.io/bind-completed": "yes"}},
            "spec": {"accessModes": modes, "resources": {"requests": {"storage": "1Gi"}}, "volumeName": name},
        });
        self.objects
            .push((format!("/api/v1/namespaces/{namespace}/persistentvolumeclaims"), claim));
        json!({"name": name, "persistentVolumeClaim": {"claimName": name}})
    }

    fn toleration(&mut self) -> Value {
        let (key, effect) = (
            self.pick(&["a", "b", "a", "node.kubernetes.io/unschedulable", ""]),
            self.maybe(50, |it| it.pick(&EFFECTS)),
        );
        match key.is_empty() || self.rng.bool() {
            true => json!({"key": key, "operator": "Exists", "effect": effect}),
            false => json!({"key": key, "value": self.pick(&["", "v"]), "effect": effect}),
        }
    }

    fn requirement(&mut self, key: &str, values: &[&str]) -> Value {
        match self.pick(&["In", "In", "NotIn", "Exists", "DoesNotExist"]) {
            operator @ ("In" | "NotIn") => {
                json!({"key": key, "operator": operator, "values": self.some(2, |it| it.pick(values).into())})
            }
            operator => json!({"key": key, "operator": operator}),
        }
    }

    fn node_term(&mut self, is_a_pods: bool) -> Value {
        let expressions = self.maybe(if is_a_pods { 85 } else { 100 }, |it| {
            it.some(2, |it| match it.pick(&LABELS) {
                ("cores", _) => json!({"key": "cores", "operator": it.pick(&["Gt", "Lt"]), "values": [it.pick(&["4", "8", "100"])]}),
                (key, values) => it.requirement(key, values),
            })
        });
        let fields = self.maybe(if is_a_pods { 20 } else { 0 }, |it| {
            json!([{"key": "metadata.name", "operator": it.pick(&["In", "NotIn"]), "values": [it.rng.choice(&it.nodes)]}])
        });
        json!({"matchExpressions": expressions, "matchFields": fields})
    }

    fn pod_selector(&mut self) -> Value {
        match self.rng.u32(..12) {
            0 => Value::Null,
            1 => json!({}),
            2..=4 => json!({"matchExpressions": [self.requirement("app", &["web", "db"])]}),
            _ => json!({"matchLabels": {"app": self.pick(&["web", "db"])}}),
        }
    }

    fn pod_term(&mut self) -> Value {
        // Every namespace has this. Without it kube-scheduler 1.34 takes a selector such as
        // `!team`, which holds where there are no labels, to match them all.
        let named = json!({"key": "kubernetes.io/metadata.name", "operator": "Exists"});
        let selector = self.pod_selector();
        let mut term = json!({
            "topologyKey": self.pick(&TOPOLOGIES),
            "namespaces": self.maybe(25, |it| it.some(2, |it| it.pick(&NAMESPACES).into())),
            "namespaceSelector": self.maybe(20, |it| json!({"matchExpressions": it.maybe(70, |it| json!([it.requirement("team", &["red", "blue"]), named]))})),
        });
        term[self.pick(&["matchLabelKeys", "mismatchLabelKeys"])] =
            self.maybe(if selector.is_null() { 0 } else { 15 }, |_| json!(["tier"]));
        merged(term, json!({"labelSelector": selector}))
    }

    fn spread(&mut self, key: &str) -> Value {
        let (selector, is_hard) = (self.pod_selector(), self.chance(85));
        json!({
            "topologyKey": key, "maxSkew": self.pick(&[1, 1, 2]),
            "whenUnsatisfiable": if is_hard { "DoNotSchedule" } else { "ScheduleAnyway" },
            "minDomains": self.maybe(if is_hard { 25 } else { 0 }, |it| it.rng.u32(1..5)),
            "nodeAffinityPolicy": self.maybe(50, |it| it.pick(&["Honor", "Ignore"])),
            "nodeTaintsPolicy": self.maybe(50, |it| it.pick(&["Honor", "Ignore"])),
            "matchLabelKeys": self.maybe(if selector.is_null() { 0 } else { 20 }, |_| json!(["tier"])),
            "labelSelector": selector,
        })
    }
}
