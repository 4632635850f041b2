//! Random storage and devices, and pods whose claims ask for them.

use serde_json::{Value, json};

use crate::generate::{DRIVER, Generator, ZONE};

const HOST: &str = "kubernetes.io/hostname";
const STORAGE: &str = "/apis/storage.k8s.io/v1";
const DEVICES: &str = "/apis/resource.k8s.io/v1";
const SIZES: [&str; 3] = ["1Gi", "2Gi", "5G"];
/// Only static volumes, made anywhere in some zones, made where there is capacity, and bound at once.
const CLASSES: [&str; 4] = ["static", "zonal", "tracked", "early"];
const GPU: &str = "gpu.example.com";
const NIC: &str = "nic.example.com";
const SELECTORS: [&str; 6] = [
    "device.attributes['gpu.example.com'].model == 'a'",
    "device.capacity['gpu.example.com'].memory.compareTo(quantity('40Gi')) >= 0",
    "device.attributes['gpu.example.com'].cuda.isGreaterThan(semver('12.0.0'))",
    "device.attributes['bus.example.com'].?root.orValue(9) < 1",
    "cel.bind(own, device.attributes['gpu.example.com'], own.model in ['b', 'c'])",
    "!has(device.attributes['other.example.com'].x)",
];

impl Generator {
    /// With nodes that only their volumes and devices set apart.
    pub(crate) fn with_claims(seed: u64) -> Self {
        let mut it = Self::without_objects(seed);
        it.add_classes();
        for node in it.nodes.clone() {
            let labels = json!({HOST: node, ZONE: it.pick(&["x", "y", "z"])});
            let status = json!({"capacity": {"cpu": "8", "pods": "110"}});
            it.add(
                "/api/v1/nodes",
                json!({"metadata": {"name": node, "labels": labels}, "status": status}),
            );
            let driver = json!({"name": DRIVER, "nodeID": node, "allocatable": it.maybe(40, |it| json!({"count": it.rng.u32(0..3)}))});
            it.add(
                &format!("{STORAGE}/csinodes"),
                json!({"metadata": {"name": node}, "spec": {"drivers": [driver]}}),
            );
            if it.chance(25) {
                it.add_left_over_attachment(&node);
            }
            for driver in [GPU, NIC] {
                if it.chance(75) {
                    it.add_pool(driver, &node);
                }
            }
        }
        (0..it.rng.usize(2..10)).for_each(|_| it.add_free_volume());
        (0..it.rng.usize(1..5)).for_each(|_| it.add_capacity());
        if it.chance(50) {
            it.add_shared_pool();
        }
        it
    }

    fn add(&mut self, path: &str, object: Value) {
        self.objects.push((path.into(), object));
    }

    fn class(&self, name: &str) -> String {
        format!("{}-{name}", self.prefix)
    }

    fn add_classes(&mut self) {
        let tracked = self.class("driver");
        self.add(
            &format!("{STORAGE}/csidrivers"),
            json!({"metadata": {"name": tracked}, "spec": {"storageCapacity": true}}),
        );
        for (name, provisioner) in
            CLASSES.into_iter().zip(["kubernetes.io/no-provisioner", DRIVER, &tracked, DRIVER])
        {
            let zones = self.maybe(60, |it| json!([{"matchLabelExpressions": [{"key": ZONE, "values": [it.pick(&["x", "y"]), "z"]}]}]));
            let mode = if name == "early" { "Immediate" } else { "WaitForFirstConsumer" };
            let class = json!({"metadata": {"name": self.class(name)}, "provisioner": provisioner, "volumeBindingMode": mode, "allowedTopologies": zones});
            self.add(&format!("{STORAGE}/storageclasses"), class);
        }
        for (name, driver) in [("gpu", GPU), ("nic", NIC), ("link", "link.example.com")] {
            let selectors =
                json!([{"cel": {"expression": format!("device.driver == '{driver}'")}}]);
            self.add(
                &format!("{DEVICES}/deviceclasses"),
                json!({"metadata": {"name": self.class(name)}, "spec": {"selectors": selectors}}),
            );
        }
    }

    /// A label and a value that some nodes have.
    fn place(&mut self) -> (&'static str, String) {
        match self.chance(60) {
            true => (HOST, self.rng.choice(&self.nodes).unwrap().clone()),
            false => (ZONE, self.pick(&["x", "y", "z"]).into()),
        }
    }

    fn add_free_volume(&mut self) {
        let (name, (key, value), class) =
            (self.name(), self.place(), self.pick(&["static", "static", "zonal", "tracked"]));
        let term = json!({"matchExpressions": [{"key": key, "operator": self.pick(&["In", "In", "In", "NotIn"]), "values": [value]}]});
        let spec = json!({
            "storageClassName": self.class(class), "capacity": {"storage": self.pick(&SIZES)},
            "accessModes": self.pick(&[&["ReadWriteOnce"][..], &["ReadWriteOnce", "ReadWriteMany"]]),
            "volumeMode": self.maybe(10, |_| "Block"), "csi": {"driver": "plain.example.com", "volumeHandle": name},
            "nodeAffinity": self.maybe(90, |_| json!({"required": {"nodeSelectorTerms": [term]}})),
            "claimRef": self.maybe(10, |_| json!({"namespace": "default", "name": "another"})),
        });
        let meta = json!({"name": name, "labels": {"speed": self.pick(&["fast", "slow"])}});
        let phase = self.pick(&["Available", "Available", "Available", "Available", "Released"]);
        self.add(
            "/api/v1/persistentvolumes",
            json!({"metadata": meta, "spec": spec, "status": {"phase": phase}}),
        );
    }

    fn add_capacity(&mut self) {
        let (key, value) = self.place();
        let capacity = json!({
            "metadata": {"name": self.name()}, "storageClassName": self.class("tracked"),
            "nodeTopology": self.maybe(90, |_| json!({"matchLabels": {key: value}})),
            "capacity": self.maybe(90, |it| it.pick(&SIZES)), "maximumVolumeSize": self.maybe(30, |it| it.pick(&SIZES)),
        });
        self.add(&format!("{STORAGE}/namespaces/default/csistoragecapacities"), capacity);
    }

    fn add_left_over_attachment(&mut self, node: &str) {
        let name = self.name();
        let spec = json!({"capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"], "csi": {"driver": DRIVER, "volumeHandle": name}});
        self.add("/api/v1/persistentvolumes", json!({"metadata": {"name": name}, "spec": spec}));
        let spec =
            json!({"attacher": DRIVER, "nodeName": node, "source": {"persistentVolumeName": name}});
        self.add(
            &format!("{STORAGE}/volumeattachments"),
            json!({"metadata": {"name": name}, "spec": spec}),
        );
    }

    fn add_slice(&mut self, mut spec: Value, pool: &str, generation: u32, count: usize) {
        spec["pool"] = json!({"name": pool, "generation": generation, "resourceSliceCount": 1});
        spec["devices"] = Value::from_iter((0..count).map(|at| {
            let mut attributes = json!({"model": {"string": self.pick(&["a", "a", "b"])}, "cuda": {"version": self.pick(&["11.8.0", "12.4.1"])}});
            if self.chance(85) {
                attributes["bus.example.com/root"] = json!({"int": self.rng.u32(0..2)});
            }
            json!({"name": format!("d{at}"), "attributes": attributes, "capacity": {"memory": {"value": self.pick(&["16Gi", "80Gi"])}}})
        }));
        let slice = json!({"metadata": {"name": self.name()}, "spec": spec});
        self.add(&format!("{DEVICES}/resourceslices"), slice);
    }

    /// One of its devices may be taken, by a pod of either scheduler or by a claim alone.
    fn add_pool(&mut self, driver: &str, node: &str) {
        let (spec, count) = (json!({"driver": driver, "nodeName": node}), self.rng.usize(1..5));
        if self.chance(15) {
            self.add_slice(spec.clone(), node, 1, 6);
        }
        self.add_slice(spec, node, 2, count);
        if !self.chance(50) {
            return;
        }
        let (name, class) = (self.name(), self.class(&driver[..3]));
        let result = json!({"request": "r", "driver": driver, "pool": node, "device": format!("d{}", self.rng.usize(..count))});
        let term =
            json!({"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]});
        let claim = json!({
            "metadata": {"name": name},
            "spec": {"devices": {"requests": [{"name": "r", "exactly": {"deviceClassName": class}}]}},
            "status": {"allocation": {"devices": {"results": [result]}, "nodeSelector": {"nodeSelectorTerms": [term]}}},
        });
        self.add(&format!("{DEVICES}/namespaces/default/resourceclaims"), claim);
        if self.chance(70) {
            let mut pod =
                self.pod_with(Value::Null, json!([{"name": "c", "resourceClaimName": name}]));
            (pod["spec"]["nodeName"], pod["spec"]["schedulerName"]) =
                (node.into(), self.pick(&["heddle", "other"]).into());
            self.add("/api/v1/namespaces/default/pods", pod);
        }
        self.allocated_claims.push(name);
    }

    fn add_shared_pool(&mut self) {
        let term =
            json!({"matchExpressions": [{"key": ZONE, "operator": "In", "values": ["x", "y"]}]});
        let spec = match self.rng.bool() {
            true => json!({"driver": "link.example.com", "allNodes": true}),
            false => {
                json!({"driver": "link.example.com", "nodeSelector": {"nodeSelectorTerms": [term]}})
            }
        };
        self.add_slice(spec, "links", 1, 2);
    }

    fn pod_with(&mut self, volumes: Value, claims: Value) -> Value {
        let spec = json!({"containers": [{"name": "c", "image": "x"}], "volumes": volumes, "resourceClaims": claims});
        json!({"metadata": {"name": self.name()}, "spec": spec})
    }

    /// A pod to place, and its namespace. It adds the claims of that to `objects`.
    pub(crate) fn probe_with_claims(&mut self) -> (&'static str, Value) {
        let (has_volumes, has_devices) =
            self.pick(&[(100, 0), (100, 0), (0, 100), (0, 100), (0, 100), (100, 100)]);
        let volumes = self.maybe(has_volumes, |it| it.some(2, Self::late_volume));
        let shared = self.rng.choice(&self.allocated_claims).cloned().filter(|_| self.chance(10));
        let claims = self.maybe(has_devices, |it| match shared {
            Some(name) => json!([{"name": "c", "resourceClaimName": name}]),
            None => {
                let most = it.pick(&[1, 1, 2]);
                it.some(most, Self::device_claim)
            }
        });
        ("default", self.pod_with(volumes, claims))
    }

    fn late_volume(&mut self) -> Value {
        let (name, class) = (self.name(), self.pick(&[0, 0, 0, 1, 1, 1, 1, 2, 2, 2, 2, 3]));
        let annotations = self.maybe(if class == 1 { 15 } else { 0 }, |it| {
            // One that the class allows, since only a scheduler sets this.
            let in_zone = it.objects.iter().find(|(_, it)| it["metadata"]["labels"][ZONE] == "z");
            json!(in_zone.map(
                |(_, node)| json!({"volume.kubernetes.io/selected-node": node["metadata"]["name"]})
            ))
        });
        let spec = json!({
            "storageClassName": self.class(CLASSES[class]), "resources": {"requests": {"storage": self.pick(&["1Gi", "1Gi", "2Gi"])}},
            "accessModes": [self.pick(&["ReadWriteOnce", "ReadWriteOnce", "ReadWriteMany"])],
            "selector": self.maybe(15, |_| json!({"matchLabels": {"speed": "fast"}})), "volumeMode": self.maybe(5, |_| "Block"),
        });
        self.add(
            "/api/v1/namespaces/default/persistentvolumeclaims",
            json!({"metadata": {"name": name, "annotations": annotations}, "spec": spec}),
        );
        json!({"name": name, "persistentVolumeClaim": {"claimName": name}})
    }

    fn device_claim(&mut self) -> Value {
        let requests = Value::from_iter((0..self.pick(&[1, 1, 2])).map(|at| {
            let class = self.pick(&["gpu", "gpu", "gpu", "gpu", "nic", "nic", "link"]);
            let selectors = self.maybe(
                if class == "gpu" { 50 } else { 0 },
                |it| json!([{"cel": {"expression": it.pick(&SELECTORS)}}]),
            );
            let mut exactly = json!({"deviceClassName": self.class(class), "selectors": selectors});
            match self.pick(&[0, 1, 1, 1, 1, 1, 2, 2]) {
                0 => exactly["allocationMode"] = "All".into(),
                count => exactly["count"] = count.into(),
            }
            json!({"name": format!("r{at}"), "exactly": exactly})
        }));
        // kube-scheduler takes it for an error where all of some devices cannot agree.
        let has_all = requests.to_string().contains("All");
        let constraints = self.maybe(if has_all { 0 } else { 40 }, |it| {
            json!([{"matchAttribute": it.pick(&["bus.example.com/root", "bus.example.com/root", "gpu.example.com/model"]), "requests": it.maybe(30, |_| json!(["r0"]))}])
        });
        let name = self.name();
        let claim = json!({"metadata": {"name": name}, "spec": {"devices": {"requests": requests, "constraints": constraints}}});
        self.add(&format!("{DEVICES}/namespaces/default/resourceclaims"), claim);
        json!({"name": name, "resourceClaimName": name})
    }
}
