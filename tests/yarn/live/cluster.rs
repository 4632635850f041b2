//! A real ResourceManager with the plug-in, and real NodeManagers, on the local file system.
//!
//! Hadoop's ports are fixed, and its shuffle service listens on every address. So a test runs again in
//! namespaces of its own, where there is only loopback, and where all that it starts ends with it.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use super::settings;
use crate::ROOT;
use crate::case::{items, text};

pub(super) const HEDDLE: &str = env!("CARGO_BIN_EXE_heddle");
pub(super) const ADMIN_TOKEN: &str = "tmp/yarn/heddle/admin.token";
const SEALED: &str = "HEDDLE_SEALED";
const RM: &str = "org.apache.hadoop.yarn.server.resourcemanager.ResourceManager";
const NM: &str = "org.apache.hadoop.yarn.server.nodemanager.NodeManager";

/// Quick to start, and slower later.
const JAVA_OPTIONS: &str = "-Djava.net.preferIPv4Stack=true -XX:+UseSerialGC -XX:TieredStopAtLevel=1 \
    -XX:-UsePerfData --add-opens=java.base/java.lang=ALL-UNNAMED";

/// Has the calling test, which goes by `name`, run in namespaces. There it returns true.
pub(super) fn is_sealed(name: &str, hadoop: &str) -> bool {
    if std::env::var_os(SEALED).is_some() {
        return true;
    }
    build(hadoop);
    let mut command = Command::new("unshare");
    command.args(["--net", "--uts", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]);
    // A shell stays the first process, and reaps the containers that lose their parents.
    command.args(["sh", "-c", "ip link set lo up && hostname localhost && \"$@\"; exit", "sh"]);
    command.arg(std::env::current_exe().unwrap()).args([
        name,
        "--exact",
        "--ignored",
        "--nocapture",
    ]);
    let output = command.env(SEALED, "1").output().unwrap();
    let said = String::from_utf8_lossy(&output.stdout) + String::from_utf8_lossy(&output.stderr);
    println!("{said}");
    assert!(output.status.success() && said.contains("1 passed"));
    false
}

fn build(hadoop: &str) {
    static MAVEN: Mutex<()> = Mutex::new(());
    let _one_at_a_time = MAVEN.lock();
    let version = format!("-Dhadoop.version={hadoop}");
    for arguments in
        [&["host/yarn/plugin", "package"][..], &["tests/yarn/rig", "compile", &version]]
    {
        let mut maven = Command::new("mvn");
        let output =
            maven.current_dir(ROOT).args(["-B", "-q", "-f"]).args(arguments).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stdout));
    }
}

fn curl(arguments: &[&str]) -> String {
    let output =
        Command::new("curl").args(["-sf", "-m", "30", "--noproxy", "*"]).args(arguments).output();
    String::from_utf8(output.unwrap().stdout).unwrap()
}

pub(super) struct Cluster {
    /// It is kept, for its logs.
    pub(super) folder: PathBuf,
    /// Where that version's jars are.
    pub(super) hadoop: String,
    processes: BTreeMap<String, Child>,
    client: Option<(Child, BufReader<ChildStdout>)>,
    began: Instant,
}

impl Cluster {
    /// `more` is for `yarn-site.xml`.
    pub(super) fn prepare(version: &str, more: &str) -> Self {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("yarn-{version}"));
        _ = fs::remove_dir_all(&folder);
        fs::create_dir_all(folder.join("bin")).unwrap();
        let hadoop = format!("{ROOT}/tests/yarn/rig/target/{version}");
        let began = Instant::now();
        let cluster = Self { folder, hadoop, processes: BTreeMap::new(), client: None, began };
        for (name, content) in settings::files(&cluster.folder, &cluster.class_path(), more) {
            cluster.write(name, &content);
        }
        let hosts = Command::new("mount")
            .arg("--bind")
            .arg(cluster.folder.join("hosts"))
            .arg("/etc/hosts")
            .status();
        assert!(hosts.unwrap().success());
        cluster
    }

    fn class_path(&self) -> String {
        let Self { folder, hadoop, .. } = self;
        let plug_in = format!("{ROOT}/host/yarn/plugin/target/heddle-yarn.jar");
        format!(
            "{}:{plug_in}:{hadoop}/classes:{hadoop}/dependency/*:{hadoop}/applications/*",
            folder.display()
        )
    }

    pub(super) fn write(&self, name: &str, content: &str) {
        fs::write(self.folder.join(name), content).unwrap();
    }

    pub(super) fn read(&self, name: &str) -> String {
        fs::read_to_string(self.folder.join(name)).unwrap_or_default()
    }

    fn log(&self, name: &str) -> File {
        File::options()
            .create(true)
            .append(true)
            .open(self.folder.join(format!("{name}.log")))
            .unwrap()
    }

    pub(super) fn java(&self) -> Command {
        let binary =
            Command::new("sh").args(["-c", "realpath \"$(command -v java)\""]).output().unwrap();
        let binary = PathBuf::from(String::from_utf8(binary.stdout).unwrap().trim());
        let mut java = Command::new(&binary);
        java.current_dir(&self.folder).args(["-Xmx512m", "-cp", &self.class_path()]);
        java.env("JAVA_HOME", binary.ancestors().nth(2).unwrap())
            .env("JAVA_TOOL_OPTIONS", JAVA_OPTIONS);
        java.env("HADOOP_HOME", &self.folder)
            .env("HEDDLE_CACHE", Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache"));
        java
    }

    /// Its output goes to `NAME.log`.
    pub(super) fn spawn(&mut self, name: &str, command: &mut Command) {
        let child =
            command.stdin(Stdio::null()).stdout(self.log(name)).stderr(self.log(name)).spawn();
        self.processes.insert(name.into(), child.unwrap());
    }

    pub(super) fn start_manager(&mut self, id: &str) {
        self.spawn(id, self.java().arg(format!("-Drm={id}")).arg(RM));
    }

    /// `scratch` is in GiB, and `disk` is an attribute that it reports.
    pub(super) fn start_node(&mut self, name: &str, gpus: u32, scratch: u32, disk: &str) {
        fs::create_dir(self.folder.join(name)).unwrap();
        self.write(&format!("{name}/node-resources.xml"), &settings::node_resources(gpus, scratch));
        let mut java = self.java();
        java.args(["-cp", &format!("{name}:{}", self.class_path())]);
        self.spawn(name, java.args([format!("-Dnm={name}"), format!("-Ddisk={disk}")]).arg(NM));
    }

    pub(super) fn kill(&mut self, name: &str) {
        let mut child = self.processes.remove(name).unwrap();
        child.kill().unwrap();
        child.wait().unwrap();
    }

    pub(super) fn signal(&self, name: &str, signal: Signal) {
        kill_process(Pid::from_child(&self.processes[name]), signal).unwrap();
    }

    /// Returns whether it has succeeded.
    pub(super) fn await_end(&mut self, name: &str) -> bool {
        let mut child = self.processes.remove(name).unwrap();
        self.until(&format!("{name} ends"), |_| child.try_wait().unwrap().is_some());
        child.wait().unwrap().success()
    }

    /// The processes in the namespace whose command lines have `words`.
    pub(super) fn processes_with(&self, words: &str) -> Vec<i32> {
        let ids = fs::read_dir("/proc")
            .unwrap()
            .filter_map(|it| it.ok()?.file_name().to_str()?.parse().ok());
        let has_words = |id: &i32| {
            let line = fs::read_to_string(format!("/proc/{id}/cmdline")).unwrap_or_default();
            line.replace('\0', " ").starts_with(words)
        };
        ids.filter(has_words).collect()
    }

    #[track_caller]
    pub(super) fn until(&mut self, what: &str, mut has_happened: impl FnMut(&mut Self) -> bool) {
        let end = Instant::now() + Duration::from_secs(300);
        while !has_happened(self) {
            assert!(
                Instant::now() < end,
                "it never happens that {what}; see {}",
                self.folder.display()
            );
            std::thread::sleep(Duration::from_millis(200));
        }
    }

    pub(super) fn announce(&self, stage: &str) {
        println!("{:4} s: {stage}", self.began.elapsed().as_secs());
        self.write("stage", stage);
    }

    /// A command of `heddle.rig.Client`.
    pub(super) fn send(&mut self, command: &Value) -> Result<Value, String> {
        if self.client.is_none() {
            let mut java = self.java();
            java.arg("heddle.rig.Client").stdin(Stdio::piped()).stdout(Stdio::piped());
            let mut child = java.stderr(self.log("client")).spawn().unwrap();
            let answers = BufReader::new(child.stdout.take().unwrap());
            self.client = Some((child, answers));
        }
        let (child, answers) = self.client.as_mut().unwrap();
        writeln!(child.stdin.as_mut().unwrap(), "{command}").unwrap();
        let mut line = String::new();
        answers.read_line(&mut line).unwrap();
        let answer: Value = serde_json::from_str(&line).expect("the client has failed");
        answer["error"].as_str().map_or(Ok(answer.clone()), |error| Err(error.into()))
    }

    /// As `yarn WORDS` would run, for the user at the start of `words` if that ends with a colon.
    pub(super) fn try_yarn(&mut self, words: &str) -> Result<String, String> {
        let mut words = words.split(' ').peekable();
        let user = words.next_if(|word| word.ends_with(':')).map(|word| word.trim_end_matches(':'));
        let command = words.next().unwrap();
        let class = match command {
            "rmadmin" => "RMAdminCLI",
            "nodeattributes" => "NodeAttributesCLI",
            "queue" => "QueueCLI",
            "application" | "container" => "ApplicationCLI",
            other => panic!("{other}"),
        };
        let first = (class == "ApplicationCLI").then_some(command);
        let arguments = Vec::from_iter(first.into_iter().chain(words));
        let name = format!("org.apache.hadoop.yarn.client.cli.{class}");
        let answer =
            self.send(&json!({"do": "tool", "name": name, "arguments": arguments, "user": user}))?;
        Ok(text(&answer["output"]).into())
    }

    #[track_caller]
    pub(super) fn yarn(&mut self, words: &str) -> String {
        self.try_yarn(words).unwrap()
    }

    /// A page or a route of the first ResourceManager. It is empty if there is none.
    pub(super) fn fetch(&self, path: &str) -> String {
        curl(&[&format!("http://127.0.0.1:8088/{path}")])
    }

    /// A page or a route of the binary. It is empty if the token may not read it.
    pub(super) fn fetch_from_heddle(&self, token: &str, path: &str) -> String {
        curl(&["--oauth2-bearer", token.trim(), &format!("http://127.0.0.1:7340/{path}")])
    }

    pub(super) fn heddle_command(&self, words: &str) -> Command {
        let mut command = Command::new(HEDDLE);
        command.current_dir(&self.folder).args(words.split(' '));
        command.env("HEDDLE_TOKEN_FILE", ADMIN_TOKEN);
        command
    }

    /// What it prints, or else its error.
    pub(super) fn try_heddle(&self, words: &str) -> Result<String, String> {
        let output = self.heddle_command(words).output().unwrap();
        let [out, errors] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
        if output.status.success() { Ok(out) } else { Err(errors) }
    }

    #[track_caller]
    pub(super) fn heddle(&self, words: &str) -> String {
        self.try_heddle(words).unwrap()
    }

    /// Null while the binary is down.
    pub(super) fn heddle_json(&self, words: &str) -> Value {
        let printed = self.try_heddle(&format!("{words} --format json"));
        printed.map_or(Value::Null, |json| serde_json::from_str(&json).unwrap())
    }

    pub(super) fn await_nodes(&mut self, count: usize) {
        self.until("Heddle has the nodes", |it| items(&it.heddle_json("node list")).len() == count);
    }
}
