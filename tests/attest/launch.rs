//! The whole way from a TPM, through the verifier and the sandboxed policy, to placement and eviction.

use std::sync::Arc;
use std::time::SystemTime;

use heddle_attest::{Verifier, replay};
use heddle_claims::Claims;
use heddle_core::policy::Budget;
use heddle_core::trust::State;
use heddle_core::{Config, Decision, JobSpec, NodeSpec, Outcome, Scheduler, TaskSpec, Time};
use heddle_sandbox::{Sandbox, TrustPolicy};
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::swtpm::{Swtpm, verifier_for};
use crate::{read, read_pcrs, sha256};

/// One enrolled node, and one job whose queue needs trust.
struct Cluster {
    swtpm: Swtpm,
    verifier: Verifier,
    policy: TrustPolicy,
    scheduler: Scheduler,
}

impl Cluster {
    /// Trusts the launch that `log` describes.
    fn new(log: &[u8]) -> Self {
        let swtpm = Swtpm::start();
        let mut verifier = verifier_for(&[&swtpm]);
        swtpm.enrol("a", &mut verifier).unwrap();

        let values = replay(log).unwrap();
        let [launch, authorities] = [17, 18].map(|index| hex::encode(&values[&sha256(index)]));
        let config = json!({
            "profiles": [{"name": "txt", "level": 2, "pcrs": {"17": launch, "18": authorities}}],
            "queues": {"default": {"min-level": 2}},
        });
        let component = heddle_sandbox::builtin("measured-boot").unwrap();
        let policy = Sandbox::new()
            .unwrap()
            .compile(component)
            .unwrap()
            .load_trust(&config.to_string(), Budget::default());

        let mut scheduler = Scheduler::new(&Config::default()).unwrap();
        scheduler.add_node(&NodeSpec::new("a")).unwrap();
        scheduler.install_trust_policy();
        scheduler.submit(&JobSpec::new("payroll", vec![TaskSpec::new("w", 1)])).unwrap();
        Self { swtpm, verifier, policy: policy.unwrap(), scheduler }
    }

    fn prove(&mut self, logs: &[&[u8]]) -> Claims {
        let now = SystemTime::now();
        let mut evidence = self.swtpm.quote(&self.verifier.challenge("a", now).unwrap());
        evidence.logs = logs.iter().map(|log| log.to_vec()).collect();
        self.verifier.verify("a", &evidence, now).unwrap().claims
    }

    /// Returns the node's state, and what has become of the job.
    fn attest(&mut self, logs: &[&[u8]]) -> (State, Vec<&'static str>) {
        let (claims, node) = (self.prove(logs), self.scheduler.node("a").unwrap());
        let (Self { scheduler, policy, .. }, mut events) = (self, Vec::new());
        scheduler.submit_evidence(node, Arc::new(claims), Time::ZERO);
        loop {
            let decisions = scheduler.decide();
            if decisions.is_empty() {
                return (scheduler.trust(node).state, events);
            }
            for decision in decisions {
                match decision {
                    Decision::Appraise(it) => {
                        scheduler.answer_appraisal(it.id, policy.appraise(&it.subject).answer)
                    }
                    Decision::Admit(it) => {
                        scheduler.answer_admission(it.id, policy.admit(&it.candidate).answer)
                    }
                    Decision::Evict { run, .. } => assert!(scheduler.evicted(run)),
                    Decision::Placed(_) => events.push("placed"),
                    Decision::Ended { outcome: Outcome::Evicted(reason), .. } => {
                        events.push(reason.code())
                    }
                    _ => {}
                }
            }
        }
    }

    /// The launch that `examples/evidence/txt.log` describes.
    fn launch(&self) {
        self.swtpm.launch(b"example SINIT");
        for (index, code) in [(17, "tboot"), (18, "signing key"), (17, "kernel"), (17, "initrd")] {
            self.swtpm.extend(index, &Sha256::digest(code));
        }
    }
}

#[test]
#[ignore = "needs swtpm and tpm2-tools"]
fn a_launch_earns_trust_and_a_changed_pcr_evicts() {
    let log = read("examples/evidence/txt.log");
    let mut cluster = Cluster::new(&log);
    assert_eq!(cluster.attest(&[]), (State::Untrusted, vec![]));
    cluster.launch();
    assert_eq!(cluster.attest(&[&log]), (State::Trusted, vec!["placed"]));
    assert_eq!(cluster.attest(&[&log]), (State::Trusted, vec![]));
    cluster.swtpm.extend(17, &Sha256::digest("rootkit"));
    assert_eq!(cluster.attest(&[&log]), (State::Untrusted, vec!["trust"]));
}

#[test]
#[ignore = "needs swtpm and tpm2-tools"]
fn a_reboot_evicts_even_if_the_same_comes_up() {
    let log = read("examples/evidence/txt.log");
    let mut cluster = Cluster::new(&log);
    cluster.launch();
    assert_eq!(cluster.attest(&[&log]), (State::Trusted, vec!["placed"]));
    cluster.swtpm.reboot();
    cluster.launch();
    assert_eq!(cluster.attest(&[&log]), (State::Trusted, vec!["trust", "placed"]));
}

#[test]
#[ignore = "needs swtpm, tpm2-tools and ../shared"]
fn a_real_machines_txt_launch_is_trusted() {
    // tpm2-tools read the events, so that the TPM's PCRs owe nothing to our parser. They stumble
    // over the padding, which begins at byte 1,634.
    let log = read("../shared/tpm/eventlogs/txt-logs.bin");
    let mut cluster = Cluster::new(&log);
    std::fs::write(cluster.swtpm.path("log"), &log[..1634]).unwrap();
    let listing = cluster.swtpm.run(
        r#"tpm2_eventlog log | awk -F '[ "]+' '/PCRIndex/ {pcr = $3} /Digest:/ && length($3) == 64 {print pcr, $3}'"#,
    );
    // The first event's data, which the processor itself measures.
    cluster.swtpm.launch(&log[141..177]);
    for (index, digest) in listing.lines().skip(1).map(|line| line.split_once(' ').unwrap()) {
        cluster.swtpm.extend(index.parse().unwrap(), &hex::decode(digest).unwrap());
    }
    let recorded = read_pcrs("../shared/tpm/eventlogs/txt-logs.pcrs.tsv");
    assert_eq!(cluster.prove(&[]).pcrs[&sha256(17)].value, recorded[&sha256(17)]);
    assert_eq!(cluster.attest(&[&log]), (State::Trusted, vec!["placed"]));
}
