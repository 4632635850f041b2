//! A cluster of one real node, with a kubelet, containerd, and images that are put together here.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use crate::cluster::{items, text};
use crate::forward::{Forwarder, resolve_every_name};
use crate::kubernetes::{ControlPlane, Process, until};

/// The node's address on the pods' bridge.
pub(crate) const ADDRESS: &str = "10.244.0.1";
pub(crate) const BUSYBOX: &str = "docker.io/library/busybox:1.36";

const CONTROLLERS: &str = "daemonset,deployment,replicaset,statefulset,job,endpointslice,garbagecollector,nodelifecycle,\
    serviceaccount,root-ca-cert-publisher,clusterrole-aggregation,persistentvolume-binder,pv-protection,pvc-protection";

pub(crate) struct RealNode {
    _processes: Vec<Process>,
    pub(crate) plane: ControlPlane,
}

/// Unless this process is sealed off, it runs the calling test again in one that is, and returns true.
pub(crate) fn has_run_sealed() -> bool {
    if std::env::var_os("HEDDLE_SEALED").is_some() {
        return false;
    }
    let test = std::thread::current().name().unwrap().to_owned();
    let mut command = Command::new(format!("{}/tests/kube/sealed.sh", crate::ROOT));
    let output = command
        .arg(std::env::current_exe().unwrap())
        .args([&test, "--exact", "--ignored"])
        .output()
        .unwrap();
    let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success() && said.contains("1 passed"), "{said}");
    true
}

fn on_path(program: &str) -> PathBuf {
    let folders = Vec::from_iter(std::env::split_paths(&std::env::var_os("PATH").unwrap()));
    let found = folders.iter().map(|folder| folder.join(program)).find(|path| path.exists());
    found.unwrap_or_else(|| panic!("`{program}` is not on the PATH"))
}

impl RealNode {
    /// The node is `a`, in the partition `pool`, which its kubelet brings. It has no pods yet.
    pub(crate) fn start(before_kubelet: impl FnOnce(&ControlPlane)) -> Self {
        let plane = ControlPlane::empty("--allow-privileged");
        let api_server = format!("127.0.0.1:{}", plane.ports[0]);
        Forwarder::start("10.96.0.1:443", move || Some(api_server.clone()));
        let mut processes = vec![
            start_containerd(&plane),
            plane.controllers(CONTROLLERS),
            plane.stock_scheduler(json!({})),
        ];
        import_images(&plane);
        before_kubelet(&plane);
        processes.push(start_kubelet(&plane));
        Self { _processes: processes, plane }
    }

    /// Stands in for kube-proxy and the cluster's DNS, for one Service.
    pub(crate) fn serve(&self, namespace: &str, name: &str, port: u16) {
        let service = self.plane.get(&format!("/api/v1/namespaces/{namespace}/services/{name}"));
        let address = text(&service["spec"]["clusterIP"]);
        let slices = format!(
            "/apis/discovery.k8s.io/v1/namespaces/{namespace}/endpointslices?labelSelector=kubernetes.io/service-name={name}"
        );
        let (admin, runtime) = (self.plane.admin.clone(), self.plane.runtime.handle().clone());
        Forwarder::start(&format!("{address}:{port}"), move || {
            let (_, slices) = runtime.block_on(admin.call("GET", &slices, &Value::Null));
            let mut endpoints =
                items(&slices["items"]).iter().flat_map(|slice| items(&slice["endpoints"]));
            let ready = endpoints.find(|endpoint| endpoint["conditions"]["ready"] == true)?;
            Some(format!("{}:{port}", text(&ready["addresses"][0])))
        });
        resolve_every_name(&format!("{ADDRESS}:53"), address.parse().unwrap());
    }

    /// As `kill -9` does.
    pub(crate) fn kill(&self, pod: &Value) {
        let id = text(&pod["status"]["containerStatuses"][0]["containerID"]);
        run(
            &self.plane,
            &format!(
                "ctr -n k8s.io task kill --signal KILL {}",
                id.trim_start_matches("containerd://")
            ),
        );
    }

    /// What the containers of the pods whose names begin so have printed.
    pub(crate) fn logs(&self, prefix: &str) -> String {
        let files = fs::read_dir("/var/log/containers").into_iter().flatten().flatten();
        let own = files.filter(|file| file.file_name().to_string_lossy().starts_with(prefix));
        own.filter_map(|file| fs::read_to_string(file.path()).ok()).collect()
    }
}

impl Drop for RealNode {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.plane.kubectl(&["get", "pods", "--all-namespaces"]));
            eprintln!("{}", self.plane.kubectl(&["get", "events", "--namespace=default"]));
            eprintln!("{}", self.logs(""));
        }
    }
}

/// A line of the shell, in the cluster's folder.
#[track_caller]
pub(crate) fn run(plane: &ControlPlane, line: &str) -> String {
    let mut command = Command::new("sh");
    command
        .args(["-ec", line])
        .current_dir(plane.path(""))
        .env("KUBECONFIG", plane.path("admin.conf"));
    let output = command.env("HOME", plane.path("")).output().unwrap();
    assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn start_containerd(plane: &ControlPlane) -> Process {
    let ipam = json!({"type": "host-local", "subnet": "10.244.0.0/24", "gateway": ADDRESS, "routes": [{"dst": "0.0.0.0/0"}]});
    let network = json!({"cniVersion": "1.0.0", "name": "pods", "plugins": [{"type": "bridge", "bridge": "pods", "ipam": ipam}]});
    fs::create_dir(plane.path("cni")).unwrap();
    plane.write("cni/pods.conflist", network.to_string());
    // Where Debian has them, beside the programs.
    let plugins = on_path("containerd").with_file_name("../lib/cni");
    let [root, opt, networks] = ["containerd", "opt", "cni"].map(|name| plane.path(name));
    let config = format!(
        r#"version = 2
root = {root:?}
[plugins."io.containerd.internal.v1.opt"]
path = {opt:?}
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{BUSYBOX}"
restrict_oom_score_adj = true
disable_apparmor = true
cni = {{ bin_dir = {plugins:?}, conf_dir = {networks:?} }}
"#
    );
    plane.write("containerd.toml", config);
    let process = plane.spawn("containerd.log", "containerd --config containerd.toml");
    until("containerd listens", || Path::new("/run/containerd/containerd.sock").exists());
    process
}

/// Busybox, and `heddle:0.2.0` with this build and the libraries that it links to.
fn import_images(plane: &ControlPlane) {
    let (busybox, heddle) = (on_path("busybox"), env!("CARGO_BIN_EXE_heddle"));
    run(
        plane,
        &format!(
            "mkdir -p busybox/bin busybox/tmp; cp {busybox:?} busybox/bin; chroot busybox /bin/busybox --install -s /bin"
        ),
    );
    run(
        plane,
        &format!(
            "mkdir -p heddle/bin; strip -o heddle/bin/heddle {heddle:?}; cp -L --parents $(ldd {heddle:?} | grep -o '/[^ ]*') heddle"
        ),
    );
    for (name, tag, start) in [
        ("busybox", "1.36", "--config.cmd sleep --config.cmd inf"),
        ("heddle", "0.2.0", "--config.entrypoint heddle"),
    ] {
        let image = format!("--image {name}.oci:{tag}");
        run(plane, &format!(
            "umoci init --layout {name}.oci; umoci new {image}; umoci insert {image} {name} /
             umoci config {image} --config.env PATH=/bin {start}
             tar -C {name}.oci -c . | ctr -n k8s.io images import --base-name docker.io/library/{name} -"
        ));
    }
}

fn start_kubelet(plane: &ControlPlane) -> Process {
    plane.write("resolv.conf", format!("nameserver {ADDRESS}\n"));
    let config = json!({
        "apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration",
        "enableServer": false, "healthzPort": 0, "makeIPTablesUtilChains": false, "failSwapOn": false,
        "containerRuntimeEndpoint": "unix:///run/containerd/containerd.sock",
        "volumePluginDir": plane.path("plugins"), "resolvConf": plane.path("resolv.conf"),
        // These two would need a capability that the machine may withhold.
        "oomScoreAdj": 0, "maxOpenFiles": run(plane, "ulimit -Hn").trim().parse::<u64>().unwrap(),
        // The machine's disk is not this test's to tidy.
        "evictionHard": {"memory.available": "100Mi"}, "imageGCHighThresholdPercent": 100,
        "syncFrequency": "2s",
    });
    plane.write("kubelet.json", config.to_string());
    plane.user("kubelet", "kubelet");
    let line = format!(
        "kubelet --config kubelet.json --kubeconfig kubelet.conf --node-ip {ADDRESS} --node-labels heddle/partition=pool"
    );
    plane.spawn("kubelet.log", &line)
}
