//! Applications whose masters the test drives, and Hadoop's own two.

use serde_json::{Value, json};

use super::cluster::Cluster;
use crate::case::{items, text};

const SHELL: &str = "org.apache.hadoop.yarn.applications.distributedshell.Client";

/// The nodes of the containers that a master has launched and that have not ended, such as `nm1 nm1 nm2`.
pub(super) fn layout(state: &Value) -> String {
    let live = items(&state["containers"]).iter().filter(|it| it["exit"].is_null());
    let mut nodes = Vec::from_iter(live.map(|it| text(&it["node"])));
    nodes.sort_unstable();
    nodes.join(" ")
}

impl Cluster {
    pub(super) fn try_submit(
        &mut self,
        name: &str,
        user: &str,
        queue: &str,
    ) -> Result<Value, String> {
        self.send(&json!({"do": "submit", "name": name, "user": user, "queue": queue}))
    }

    /// Returns its id.
    #[track_caller]
    pub(super) fn submit(&mut self, name: &str, queue: &str) -> String {
        text(&self.try_submit(name, "alice", queue).unwrap()["id"]).into()
    }

    /// See `Master.java` for the keys.
    #[track_caller]
    pub(super) fn ask(&mut self, name: &str, mut ask: Value) {
        (ask["do"], ask["name"]) = ("ask".into(), name.into());
        self.send(&ask).unwrap();
    }

    #[track_caller]
    pub(super) fn look(&mut self, name: &str) -> Value {
        self.send(&json!({"do": "look", "name": name})).unwrap()
    }

    #[track_caller]
    pub(super) fn expect_state(
        &mut self,
        name: &str,
        what: &str,
        is_so: impl Fn(&Value) -> bool,
    ) -> Value {
        let mut last = Value::Null;
        self.until(&format!("`{name}` has {what}"), |cluster| {
            let state = cluster.look(name);
            if state != last && !is_so(&state) {
                cluster.write("last-state.json", &state.to_string());
            }
            last = state;
            is_so(&last)
        });
        last
    }

    #[track_caller]
    pub(super) fn expect(&mut self, name: &str, nodes: &str) -> Value {
        self.expect_state(name, &format!("containers on `{nodes}`"), |state| layout(state) == nodes)
    }

    /// Its diagnostics come to have `words`, while its containers are on `nodes`.
    #[track_caller]
    pub(super) fn expect_wait(&mut self, name: &str, nodes: &str, words: &str) {
        let state = self.expect_state(name, &format!("`{words}` in its diagnostics"), |state| {
            text(&state["diagnostics"]).contains(words) && layout(state).len() >= nodes.len()
        });
        assert_eq!(layout(&state), nodes);
    }

    /// Returns once Heddle has its room back.
    #[track_caller]
    pub(super) fn finish(&mut self, name: &str) {
        let state = self.send(&json!({"do": "finish", "name": name})).unwrap();
        self.await_job_end(text(&state["id"]));
    }

    pub(super) fn await_job_end(&mut self, id: &str) {
        self.until(&format!("{id} leaves Heddle"), |cluster| {
            let jobs = cluster.heddle_json("job list");
            jobs.is_array() && items(&jobs).iter().all(|job| job["name"] != id)
        });
    }

    /// Starts DistributedShell's client.
    pub(super) fn start_shell(&mut self, name: &str, arguments: &[&str]) {
        let jar =
            format!("{}/applications/hadoop-yarn-applications-distributedshell.jar", self.hadoop);
        let mut java = self.java();
        java.arg(format!("-Duser.home={}", self.folder.display()))
            .args([SHELL, "-appname", name, "-jar", &jar]);
        self.spawn(
            name,
            java.args(["-master_memory", "256", "-container_memory", "128"]).args(arguments),
        );
    }

    #[track_caller]
    pub(super) fn run_map_reduce(&mut self) {
        self.spawn(
            "pi",
            self.java().args(["org.apache.hadoop.examples.ExampleDriver", "pi", "2", "1000"]),
        );
        assert!(
            self.await_end("pi") && self.read("pi.log").contains("Estimated value of Pi is 3.14")
        );
    }
}
