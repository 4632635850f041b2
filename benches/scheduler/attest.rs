//! From a quote's bytes to a verdict in the scheduler.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use criterion::{Criterion, Throughput};
use heddle_attest::{Evidence, PublicKey};
use heddle_claims::PcrId;
use heddle_core::policy::Budget;
use heddle_core::{Config, Decision, NodeSpec, Scheduler, Time};
use heddle_sandbox::Sandbox;
use serde_json::{Map, json};

/// Of which the last matches.
const PROFILES: u8 = 10;

pub(crate) fn run(criterion: &mut Criterion) {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    case(
        criterion,
        "ecdsa",
        &root.join("examples/evidence"),
        "c0ffee",
        &["firmware.log", "txt.log"],
    );
    let cloud = root.join("../shared/tpm/quotes/gce-cos85-sha256");
    match fs::read_to_string(cloud.join("nonce.hex")) {
        Ok(nonce) => case(criterion, "rsa", &cloud, nonce.trim(), &["eventlog.bin"]),
        Err(_) => eprintln!("attest/rsa is left out: it needs ../shared"),
    }
}

fn read_evidence(folder: &Path, logs: &[&str]) -> Evidence {
    let (read, mut evidence) = (|name| fs::read(folder.join(name)).unwrap(), Evidence::default());
    (evidence.quote, evidence.signature) = (read("quote.msg"), read("quote.sig"));
    evidence.logs = logs.iter().copied().map(read).collect();
    for line in String::from_utf8(read("pcrs.tsv")).unwrap().lines() {
        let [bank, index, value] = Vec::from_iter(line.split('\t')).try_into().unwrap();
        let id = PcrId { bank: bank.parse().unwrap(), index: index.parse().unwrap() };
        evidence.pcrs.insert(id, hex::decode(value).unwrap());
    }
    evidence
}

fn config(evidence: &Evidence) -> String {
    let profile = |level: u8| {
        let pinned = evidence.pcrs.iter().filter(|(id, _)| [0, 2, 4, 7].contains(&id.index));
        let pcrs = pinned.map(|(id, value)| {
            let value = if id.index == 4 && level < PROFILES { &vec![level; 32] } else { value };
            (id.index.to_string(), hex::encode(value).into())
        });
        json!({"name": format!("p{level}"), "level": level, "secure-boot": true, "pcrs": Map::from_iter(pcrs)})
    };
    json!({"profiles": Vec::from_iter((1..=PROFILES).map(profile)), "revoked": {"4": "ee".repeat(32)}}).to_string()
}

fn case(criterion: &mut Criterion, name: &str, folder: &Path, nonce: &str, logs: &[&str]) {
    let (evidence, nonce) = (read_evidence(folder, logs), hex::decode(nonce).unwrap());
    let key = PublicKey::parse(&fs::read(folder.join("ak.pem")).unwrap()).unwrap();
    let component = heddle_sandbox::builtin("measured-boot").unwrap();
    let policy = Sandbox::new()
        .unwrap()
        .compile(component)
        .unwrap()
        .load_trust(&config(&evidence), Budget::default())
        .unwrap();
    let mut scheduler = Scheduler::new(&Config::default()).unwrap();
    let node = scheduler.add_node(&NodeSpec::new("a")).unwrap();
    scheduler.install_trust_policy();

    let mut group = criterion.benchmark_group("attest");
    group.throughput(Throughput::Elements(1)).bench_function(name, |bencher| {
        bencher.iter(|| {
            let claims = evidence.verify(&key, &nonce).unwrap();
            scheduler.submit_evidence(node, Arc::new(claims), Time::ZERO);
            let Some(Decision::Appraise(request)) = scheduler.decide().pop() else {
                panic!("no question")
            };
            scheduler.answer_appraisal(request.id, policy.appraise(&request.subject).answer);
            scheduler.decide();
            assert_eq!(scheduler.trust(node).level, u32::from(PROFILES));
        });
    });
    group.finish();
}
