use heddle_sdk::config;
use heddle_sdk::v0_2::trust::{Event, Pcr};

use super::*;

/// Reads a config in which `<a1>` stands for a SHA-256 digest of that byte.
fn policy(json: &str) -> Result<MeasuredBoot, String> {
    let expand = |(at, part): (usize, &str)| match at % 2 {
        0 => part.to_owned(),
        _ => format!("{:?}", part.repeat(32)),
    };
    let json: String = json.split(['<', '>']).enumerate().map(expand).collect();
    let policy: MeasuredBoot = config::parse(&json)?;
    policy.validate().map(|_| policy)
}

impl MeasuredBoot {
    fn judge(&self, evidence: &Evidence) -> Verdict {
        self.appraise(&Subject { evidence: Some(evidence.clone()), ..Subject::new("n") })
    }
}

fn digest(byte: u8) -> String {
    format!("{byte:02x}").repeat(32)
}

fn claims(pcrs: &[(u8, u8)]) -> Evidence {
    let pcr =
        |&(index, byte)| Pcr { bank: "sha256".into(), index, value: digest(byte), events: None };
    Evidence { pcrs: pcrs.iter().map(pcr).collect(), ..Evidence::default() }
}

const PROFILES: &str = r#""profiles": [
    {"name": "firmware", "level": 1, "pcrs": {"0": [<01>, <02>]}},
    {"name": "signed", "level": 2, "pcrs": {"0": <02>}, "secure-boot": true},
    {"name": "txt", "level": 3, "pcrs": {"17": <a1>, "18": <b1>, "19": <00>}}]"#;

#[test]
fn the_highest_match_wins() {
    let policy = policy(&format!("{{{PROFILES}}}")).unwrap();
    let verdict = policy.judge(&claims(&[(0, 1), (17, 0xA1), (18, 0xB1), (19, 0)]));
    assert_eq!(
        verdict,
        Verdict::new(3, "10m", "it matches the profile `txt`").with("profile", "txt")
    );
    assert_eq!(policy.judge(&claims(&[(0, 1), (17, 0xA1), (18, 0xB2), (19, 0)])).level, 1);
    for (secure_boot, level) in [(Some(true), 2), (Some(false), 1), (None, 1)] {
        assert_eq!(policy.judge(&Evidence { secure_boot, ..claims(&[(0, 2)]) }).level, level);
    }
}

#[test]
fn a_miss_says_why() {
    let policy =
        policy(r#"{"profiles": [{"name": "txt", "level": 1, "pcrs": {"17": <a1>}}]}"#).unwrap();
    let mut other_bank = claims(&[(17, 0xA1)]);
    other_bank.pcrs[0].bank = "sha1".into();
    for (claims, reason) in [
        (claims(&[(17, 0xFF)]), "it has had no measured launch"),
        (claims(&[(17, 0xA2)]), "PCR 17 has the unlisted value a2a2"),
        (other_bank, "PCR 17 is not quoted in the bank sha256"),
    ] {
        let verdict = policy.judge(&claims);
        assert!(verdict.level == 0 && verdict.reason.starts_with(reason), "{verdict:?}");
    }
}

#[test]
fn a_revoked_digest_cannot_be_hidden_by_leaving_the_log_out() {
    let policy = policy(&format!(r#"{{{PROFILES}, "revoked": {{"4": [<ee>]}}}}"#)).unwrap();
    let level = |value, events: Option<&[u8]>| {
        let mut claims = claims(&[(0, 1), (4, value)]);
        let event = |byte: &u8| Event { digest: digest(*byte), data: None };
        claims.pcrs[1].events = events.map(|bytes| bytes.iter().map(event).collect());
        policy.judge(&claims).level
    };
    assert_eq!(level(4, Some(&[5, 6])), 1);
    assert_eq!([level(4, Some(&[5, 0xEE])), level(0xEE, Some(&[5])), level(4, None)], [0; 3]);
    assert_eq!(policy.judge(&claims(&[(0, 1)])).level, 0);
}

#[test]
fn bounds_cover_the_subtree_and_a_child_cannot_loosen_them() {
    let queues = r#""queues": {"fin": {"min-level": 2}, "fin.test": {"min-level": 1}, "guests": {"max-level": 0}}"#;
    let admitted = |more: &str, queue| {
        let policy = policy(&format!("{{{PROFILES}, {queues}{more}}}")).unwrap();
        let admits = |level: &u32| {
            policy.admit(&Workload::new(queue), &NodeTrust::new(*level)) == Admission::Allow
        };
        (0..=2).filter(admits).collect::<Vec<_>>()
    };
    assert_eq!(admitted("", "fin.test"), [2]);
    assert_eq!(admitted("", "final"), [0, 1, 2]);
    assert_eq!(admitted("", "guests"), [0]);
    assert_eq!(admitted(r#", "exclusive": true"#, "final"), [0]);
    assert_eq!(admitted(r#", "exclusive": true"#, "fin.pay"), [2]);
}

#[test]
fn a_profile_that_proves_nothing_is_refused() {
    for (keys, cause) in [
        (r#""secure-boot": true"#, "has no PCRs"),
        (r#""pcrs": {"16": <a1>, "23": <a1>}"#, "anyone can reset"),
        (r#""pcrs": {"16": <a1>, "10": [<a1>, <00>]}"#, "measured nothing"),
        (r#""pcrs": {"0": <a1>, "17": [<a1>, <ff>]}"#, "no measured launch"),
        (r#""pcrs": {"17": []}"#, "allows no value"),
        (r#""pcrs": {"17": ""}"#, "is not a digest"),
        (r#""pcrs": {"24": <a1>}"#, "is not a PCR"),
        (r#""pcrs": {"07": <a1>}"#, "is not a PCR"),
        (r#""pcrs": {"17": <a1>}, "bank": "sha1""#, "is not 40 hex digits"),
    ] {
        let error =
            policy(&format!(r#"{{"profiles": [{{"name": "p", "level": 1, {keys}}}]}}"#)).err();
        assert!(error.as_ref().is_some_and(|error| error.contains(cause)), "{keys}: {error:?}");
    }
}

#[test]
fn what_is_kept_off_trusted_nodes_is_kept_off_expired_ones() {
    let expired = NodeTrust { state: TrustState::Expired, ..NodeTrust::new(0) };
    for (keys, is_allowed) in [
        (r#""exclusive": true"#, false),
        (r#""queues": {"q": {"max-level": 0}}"#, false),
        (r#""queues": {"q": {"max-level": 1}}"#, true),
    ] {
        let policy = policy(&format!("{{{PROFILES}, {keys}}}")).unwrap();
        assert_eq!(
            policy.admit(&Workload::new("q"), &expired) == Admission::Allow,
            is_allowed,
            "{keys}"
        );
    }
}

#[test]
fn rules_that_cannot_bind_are_refused() {
    for keys in [
        r#""revoked": {"16": <ee>}"#,
        r#""queues": {"a": {"min-level": 2}, "a.b": {"max-level": 1}}"#,
    ] {
        assert!(policy(&format!("{{{PROFILES}, {keys}}}")).is_err(), "{keys}");
    }
}
