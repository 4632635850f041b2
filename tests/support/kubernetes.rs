//! A real control plane on loopback, with no kubelet, and Heddle under its shipped manifests.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};
use std::thread::sleep;
use std::time::{Duration, Instant};

use futures_util::StreamExt;
use kube::config::{KubeConfigOptions, Kubeconfig};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::runtime::Runtime;

/// The users that the API server knows by a token, which is the part before the first comma.
const USERS: &str =
    "admin,admin,1,system:masters\nkubelet,system:node:a,2,\"system:nodes,system:masters\"\n";

/// Waits for something that must happen. The limit only ends a test that would hang.
#[track_caller]
pub(crate) fn until(what: &str, mut has_happened: impl FnMut() -> bool) {
    let end = Instant::now() + Duration::from_secs(120);
    while !has_happened() {
        assert!(Instant::now() < end, "it never happens that {what}");
        sleep(Duration::from_millis(50));
    }
}

/// Below the ports that the system hands out, so that none is taken while a server restarts.
pub(crate) fn free_port() -> u32 {
    static NEXT: AtomicU32 = AtomicU32::new(0);
    let ports = std::iter::repeat_with(|| {
        10_000 + (std::process::id() * 131 + NEXT.fetch_add(1, Ordering::Relaxed)) % 10_000
    });
    ports.take(10_000).find(|port| TcpListener::bind(format!("127.0.0.1:{port}")).is_ok()).unwrap()
}

/// Killed when it is dropped.
pub(crate) struct Process(pub(crate) Child);

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

/// Someone who talks to the API server.
#[derive(Clone)]
pub(crate) struct User(kube::Client);

impl User {
    /// The body of a watch.
    #[allow(dead_code, reason = "only the benchmark uses it")]
    pub(crate) async fn lines(
        &self,
        path: &str,
    ) -> impl futures_util::AsyncBufRead + Unpin + use<> {
        Box::pin(
            self.0
                .request_stream(http::Request::get(path).body(Vec::new()).unwrap())
                .await
                .unwrap(),
        )
    }

    /// The status and the body. The status is 0 if there is no answer.
    pub(crate) async fn call(&self, method: &str, path: &str, body: &Value) -> (u16, Value) {
        let kind =
            if method == "PATCH" { "application/merge-patch+json" } else { "application/json" };
        let request =
            http::Request::builder().method(method).uri(path).header("Content-Type", kind);
        let body = if body.is_null() { Vec::new() } else { body.to_string().into() };
        match self.0.request_text(request.body(body).unwrap()).await {
            Ok(text) => (200, serde_json::from_str(&text).unwrap_or(Value::String(text))),
            Err(kube::Error::Api(status)) => (status.code, status.message.into()),
            Err(other) => (0, other.to_string().into()),
        }
    }
}

pub(crate) struct ControlPlane {
    api_server: Option<Process>,
    _etcd: Process,
    /// Of the API server, and of etcd.
    pub(crate) ports: [u32; 2],
    /// What every start of the API server is given.
    flags: &'static str,
    pub(crate) admin: User,
    pub(crate) runtime: Runtime,
    folder: TempDir,
}

fn spawn(folder: &TempDir, log: &str, line: &str) -> Process {
    let (mut words, log) =
        (line.split_whitespace(), File::create(folder.path().join(log)).unwrap());
    let mut command = Command::new(words.next().unwrap());
    command.current_dir(folder).args(words).stdout(log.try_clone().unwrap()).stderr(log);
    Process(command.spawn().unwrap_or_else(|it| panic!("cannot start `{line:.20}`: {it}")))
}

fn sign_in(folder: &TempDir, runtime: &Runtime, port: u32, name: &str, token: &str) -> User {
    let config = json!({
        "apiVersion": "v1", "kind": "Config", "current-context": "it",
        "clusters": [{"name": "it", "cluster": {"server": format!("https://127.0.0.1:{port}"), "certificate-authority": "tls.crt"}}],
        "users": [{"name": "it", "user": {"token": token}}],
        "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it", "namespace": "heddle"}}],
    });
    let path = folder.path().join(format!("{name}.conf"));
    fs::write(&path, config.to_string()).unwrap();
    runtime.block_on(async {
        let file = Kubeconfig::read_from(path).unwrap();
        let mut config = kube::Config::from_custom_kubeconfig(file, &KubeConfigOptions::default())
            .await
            .unwrap();
        config.default_retry = false;
        User(config.try_into().unwrap())
    })
}

impl ControlPlane {
    /// With the manifests in `examples/kubernetes` applied, and `heddle.conf` for their service account.
    pub(crate) fn start() -> Self {
        // No controller makes service accounts here, or takes a new node's taint away.
        let plane = Self::empty(
            "--disable-admission-plugins ServiceAccount,TaintNodesByCondition,StorageObjectInUseProtection",
        );
        let manifests = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/kubernetes");
        plane.kubectl(&["apply", "--server-side", "-k", manifests]);
        plane.user("heddle", plane.kubectl(&["create", "token", "heddle"]).trim());
        let forged = json!({"metadata": {"name": "forged", "labels": {"heddle/record": "heddle"}}});
        until("the admission policies are in force", || {
            plane.call("POST", "/api/v1/namespaces/heddle/secrets?dryRun=All", &forged).0 == 422
        });
        plane
    }

    /// With nothing of Heddle's. `flags` are for the API server.
    pub(crate) fn empty(flags: &'static str) -> Self {
        let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let identity =
            rcgen::generate_simple_self_signed(["127.0.0.1", "10.96.0.1"].map(String::from))
                .unwrap();
        let files = [
            ("tls.crt", identity.cert.pem()),
            ("tls.key", identity.signing_key.serialize_pem()),
            ("users.csv", USERS.into()),
        ];
        files.iter().for_each(|(name, text)| fs::write(folder.path().join(name), text).unwrap());
        let [port, client, peer] = [(); 3].map(|()| free_port());
        let etcd = format!(
            "etcd --data-dir etcd --listen-client-urls http://127.0.0.1:{client} --advertise-client-urls http://127.0.0.1:{client}
             --listen-peer-urls http://127.0.0.1:{peer} --initial-advertise-peer-urls http://127.0.0.1:{peer}
             --initial-cluster default=http://127.0.0.1:{peer}"
        );
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()
            .unwrap();
        let admin = sign_in(&folder, &runtime, port, "admin", "admin");
        let mut plane = Self {
            _etcd: spawn(&folder, "etcd.log", &etcd),
            api_server: None,
            ports: [port, client],
            flags,
            admin,
            runtime,
            folder,
        };
        plane.start_api_server("");
        plane
    }

    /// If it runs, it is killed first.
    pub(crate) fn start_api_server(&mut self, more_flags: &str) {
        self.stop_api_server();
        let ([port, etcd], flags) = (self.ports, self.flags);
        let line = format!(
            "kube-apiserver --etcd-servers http://127.0.0.1:{etcd} --bind-address 127.0.0.1 --advertise-address 127.0.0.1
             --secure-port {port} --endpoint-reconciler-type none --service-cluster-ip-range 10.96.0.0/24
             --tls-cert-file tls.crt --tls-private-key-file tls.key --token-auth-file users.csv --authorization-mode RBAC
             --service-account-issuer https://127.0.0.1:{port} --service-account-key-file tls.crt
             --service-account-signing-key-file tls.key {flags} {more_flags}"
        );
        self.api_server = Some(self.spawn("api.log", &line));
        until("the API server is ready", || {
            assert!(
                self.api_server.as_mut().unwrap().0.try_wait().unwrap().is_none(),
                "{}",
                self.read("api.log")
            );
            self.call("GET", "/readyz", &Value::Null).0 == 200
                && self.call("GET", "/api/v1/namespaces/default", &Value::Null).0 == 200
        });
    }

    pub(crate) fn stop_api_server(&mut self) {
        self.api_server = None;
    }

    /// Both outputs go to the file `log`.
    pub(crate) fn spawn(&self, log: &str, line: &str) -> Process {
        spawn(&self.folder, log, line)
    }

    /// `settings` are added to its configuration.
    pub(crate) fn stock_scheduler(&self, mut settings: Value) -> Process {
        settings["apiVersion"] = "kubescheduler.config.k8s.io/v1".into();
        settings["kind"] = "KubeSchedulerConfiguration".into();
        settings["leaderElection"] = json!({"leaderElect": false});
        settings["clientConnection"] =
            json!({"kubeconfig": "admin.conf", "qps": 5000, "burst": 5000});
        self.write("scheduler.json", settings.to_string());
        self.spawn("scheduler.log", "kube-scheduler --config scheduler.json --secure-port 0")
    }

    /// Kubernetes' own, by their names, with commas between.
    pub(crate) fn controllers(&self, names: &str) -> Process {
        let line = format!(
            "kube-controller-manager --kubeconfig admin.conf --secure-port 0 --leader-elect=false
             --root-ca-file tls.crt --flex-volume-plugin-dir flex --controllers {names}"
        );
        self.spawn("controllers.log", &line)
    }

    /// Also writes `NAME.conf`.
    pub(crate) fn user(&self, name: &str, token: &str) -> User {
        sign_in(&self.folder, &self.runtime, self.ports[0], name, token)
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub(crate) fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    pub(crate) fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.path("new"), content).unwrap();
        fs::rename(self.path("new"), self.path(name)).unwrap();
    }

    #[track_caller]
    pub(crate) fn kubectl(&self, arguments: &[&str]) -> String {
        let mut command = Command::new("kubectl");
        let output = command
            .current_dir(&self.folder)
            .args(["--kubeconfig=admin.conf", "--cache-dir=cache"])
            .args(arguments)
            .output()
            .unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    pub(crate) fn call(&self, method: &str, path: &str, body: &Value) -> (u16, Value) {
        self.runtime.block_on(self.admin.call(method, path, body))
    }

    /// Must succeed.
    #[track_caller]
    pub(crate) fn send(&self, method: &str, path: &str, body: &Value) -> Value {
        let (status, answer) = self.call(method, path, body);
        assert_eq!(status, 200, "{method} {path} {body}: {answer}");
        answer
    }

    #[track_caller]
    pub(crate) fn get(&self, path: &str) -> Value {
        self.send("GET", path, &Value::Null)
    }

    /// Posts each body to its path, several at once.
    pub(crate) fn create_all(&self, objects: impl IntoIterator<Item = (String, Value)>) {
        self.runtime.block_on(futures_util::stream::iter(objects).for_each_concurrent(
            16,
            async |(path, body)| {
                let (status, answer) = self.admin.call("POST", &path, &body).await;
                assert_eq!(status, 200, "{path} {body}: {answer}");
            },
        ));
    }

    /// `heddle`, in this folder.
    pub(crate) fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_heddle"));
        command.current_dir(&self.folder).args(arguments).env_remove("HEDDLE_TOKEN");
        command
            .env("HEDDLE_CACHE", concat!(env!("CARGO_TARGET_TMPDIR"), "/cache"))
            .env("TMPDIR", self.folder.path());
        command
    }

    /// Starts `heddle kube cluster.yaml` under its service account. It logs to `NAME.log`.
    pub(crate) fn launch(&self, name: &str, flags: &[&str]) -> Process {
        let mut command =
            self.command(&["kube", "cluster.yaml", "--kubeconfig=heddle.conf", "--format=json"]);
        command.args(flags).args((!flags.contains(&"--listen")).then_some("--listen=127.0.0.1:0"));
        // As the pod's own volume, a folder `NAME.cache` holds its cache.
        let own_cache = self.path(&format!("{name}.cache"));
        command.envs(own_cache.exists().then_some(("HEDDLE_CACHE", own_cache)));
        let log = File::create(self.path(&format!("{name}.log"))).unwrap();
        Process(command.stdout(Stdio::piped()).stderr(log).spawn().unwrap())
    }
}

/// Waits until `heddle kube` leads, and returns its address and its admin's token.
pub(crate) fn greeting(heddle: &mut Process) -> (String, String) {
    let mut line = String::new();
    BufReader::new(heddle.0.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
    let greeting: Value = serde_json::from_str(&line).expect("heddle kube has not started");
    let token = fs::read_to_string(greeting["token-file"].as_str().unwrap()).unwrap();
    (greeting["url"].as_str().unwrap().into(), token.trim().into())
}

impl Drop for ControlPlane {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let log = self.read("heddle.log");
            eprintln!(
                "Heddle's log ends:\n{}",
                &log[log.floor_char_boundary(log.len().saturating_sub(2000))..]
            );
        }
    }
}
