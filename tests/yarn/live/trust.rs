//! An agent beside `nm2`, with a software TPM.

use serde_json::json;
use sha2::{Digest, Sha256};

use super::cluster::Cluster;
use crate::ROOT;
use crate::case::text;
use crate::swtpm::Swtpm;

pub(super) struct Machine {
    tpm: Swtpm,
    log: String,
}

impl Machine {
    pub(super) fn boot() -> Self {
        let tpm = Swtpm::start();
        tpm.launch(b"example SINIT");
        for (index, code) in [(17, "tboot"), (18, "signing key"), (17, "kernel"), (17, "initrd")] {
            tpm.extend(index, &Sha256::digest(code));
        }
        Self { tpm, log: format!("{ROOT}/examples/evidence/txt.log") }
    }

    /// It binds the queue `secure` to nodes that have booted so.
    pub(super) fn config(&self) -> String {
        let pcrs = heddle_attest::replay(&std::fs::read(&self.log).unwrap()).unwrap();
        let (_, launch) =
            pcrs.iter().find(|(id, _)| (id.bank.name(), id.index) == ("sha256", 17)).unwrap();
        let profile = json!({"name": "txt", "level": 2, "pcrs": {"17": hex::encode(launch)}});
        let policy = json!({"valid-for": "1h", "profiles": [profile], "queues": {"secure": {"min-level": 2}}});
        let attestation = json!({
            "roots": self.tpm.path("ca/swtpm-localca-rootca-cert.pem"),
            "intermediates": self.tpm.path("ca/issuer.pem"),
            "every": "2s",
        });
        format!(
            "policies: {{trust: {{module: 'builtin:measured-boot', config: {policy}}}}}\n\
             server: {{node-timeout: 6s, restart-window: 60s, attestation: {attestation}}}\n"
        )
    }

    fn start_agent(&self, cluster: &mut Cluster) {
        let mut agent =
            cluster.heddle_command("agent --name nm2 --token-file nm2.token --event-log");
        cluster.spawn("agent", agent.arg(&self.log).arg("--tpm").arg(self.tpm.path("tpm")));
    }

    /// The container stays over the stages with failures.
    pub(super) fn a_queue_waits_for_an_attested_node(&self, cluster: &mut Cluster) {
        cluster.announce("trust");
        cluster.submit("secret", "secure");
        cluster.ask("secret", json!({}));
        cluster.expect_wait("secret", "", "(trust)");
        cluster.write("nm2.token", &cluster.heddle("token create nm2 --role node"));
        self.start_agent(cluster);
        cluster.expect("secret", "nm2");
    }

    pub(super) fn lost_trust_evicts(&self, cluster: &mut Cluster) {
        cluster.announce("lost trust");
        cluster.expect("secret", "nm2");
        cluster.kill("agent");
        self.tpm.extend(17, &Sha256::digest("rootkit"));
        self.start_agent(cluster);
        let state = cluster.expect("secret", "");
        assert!(
            text(&state["containers"][0]["diagnostics"]).contains("for the reason `trust`"),
            "{state}"
        );
        cluster.finish("secret");
    }
}
