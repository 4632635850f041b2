//! What firmware and systemd measure at a boot, and what is then proved.

use std::fs;
use std::process::Command;
use std::time::SystemTime;

use heddle_attest::{Attestation, Verifier};
use heddle_claims::Claims;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::sha256;
use crate::swtpm::{Swtpm, verifier_for};

const OS_SEPARATOR: &[u8] = b"os-separator";

const SECURE_BOOT_ON: &[u8] = b"\x61\xDF\xE4\x8B\xCA\x93\xD2\x11\xAA\x0D\x00\xE0\x98\x03\x2B\x8C\
    \x0A\0\0\0\0\0\0\0\x01\0\0\0\0\0\0\0S\0e\0c\0u\0r\0e\0B\0o\0o\0t\0\x01";

/// An enrolled node, and the log that its firmware has written.
struct Machine {
    swtpm: Swtpm,
    verifier: Verifier,
    log: Vec<u8>,
}

impl Machine {
    fn new() -> Self {
        let swtpm = Swtpm::start();
        let mut verifier = verifier_for(&[&swtpm]);
        swtpm.enrol("a", &mut verifier).unwrap();
        Self { swtpm, verifier, log: Vec::new() }
    }

    /// Starts afresh, with a log that has only the header for SHA-256.
    fn power_on(&mut self) {
        self.swtpm.reboot();
        let header = b"Spec ID Event03\0\0\0\0\0\0\x02\0\x02\x01\0\0\0\x0B\0\x20\0\0";
        let size = (header.len() as u32).to_le_bytes();
        self.log = [&[0, 0, 0, 0, 3, 0, 0, 0][..], &[0; 20], &size, header].concat();
    }

    /// Boots with Secure Boot on.
    fn boot(&mut self) {
        self.power_on();
        self.measure(0, b"firmware");
        self.measure(7, SECURE_BOOT_ON);
        for index in 0..8 {
            self.measure(index, &[0; 4]);
        }
    }

    fn measure(&mut self, index: u8, data: &[u8]) {
        self.measure_and_log(index, data, data);
    }

    fn measure_and_log(&mut self, index: u8, measured: &[u8], logged: &[u8]) {
        self.extend(&[index], measured);
        let (action, digest_count) = (0x8000_0007, 1);
        self.log.extend([index.into(), action, digest_count].map(u32::to_le_bytes).concat());
        self.log.extend([0x0B, 0]);
        self.log.extend(Sha256::digest(measured));
        self.log.extend((logged.len() as u32).to_le_bytes());
        self.log.extend(logged);
    }

    /// Measures behind the log's back.
    fn extend(&self, indexes: &[u8], data: &[u8]) {
        let digest = hex::encode(Sha256::digest(data));
        let arguments = indexes.iter().map(|index| format!(" {index}:sha256={digest}"));
        self.swtpm.run(&format!("tpm2_pcrextend{}", String::from_iter(arguments)));
    }

    fn start_systemd_261(&self) {
        self.extend(&[0, 1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 14], OS_SEPARATOR);
    }

    fn attest(&mut self) -> Attestation {
        let now = SystemTime::now();
        let mut evidence = self.swtpm.quote(&self.verifier.challenge("a", now).unwrap());
        evidence.logs.push(self.log.clone());
        self.verifier.verify("a", &evidence, now).unwrap()
    }

    /// The standard output and error of `heddle`, in the TPM's folder.
    fn heddle(&self, arguments: &str) -> (String, String) {
        let mut command = Command::new(env!("CARGO_BIN_EXE_heddle"));
        command.current_dir(self.swtpm.path(""));
        command.env("HEDDLE_CACHE", concat!(env!("CARGO_TARGET_TMPDIR"), "/cache"));
        let output = command.args(arguments.split_whitespace()).output().unwrap();
        let [out, err] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
        assert!(output.status.success(), "{err}");
        (out, err)
    }

    /// What `heddle attest profile` makes of evidence from tpm2-tools, and its warnings.
    fn profile(&self) -> (Value, String) {
        self.swtpm.run("tpm2_createek -G ecc -c ek.ctx");
        self.swtpm.run("tpm2_createak -C ek.ctx -G ecc -s ecdsa -c ak.ctx -f pem -u ak.pem");
        self.swtpm.run("tpm2_quote -c ak.ctx -l sha256:0,2,4,7,9 -q 01 -m quote -s signature");
        self.swtpm.run("tpm2_pcrread sha256:0,2,4,7,9 > pcrs");
        fs::write(self.swtpm.path("log"), &self.log).unwrap();
        let (profile, warnings) = self.heddle(
            "attest profile --format json --ak ak.pem --quote quote --signature signature \
             --nonce 01 --pcrs pcrs --log log",
        );
        (serde_json::from_str(&profile).unwrap(), warnings)
    }

    /// Whether `builtin:measured-boot` trusts these claims under that profile.
    fn is_trusted(&self, claims: &Claims, profile: &Value) -> bool {
        let pcrs =
            claims.pcrs.iter().map(|(id, it)| (id.index.to_string(), hex::encode(&it.value)));
        let evidence = json!({"pcrs": Value::from_iter(pcrs), "secure-boot": claims.secure_boot});
        let trust = json!({"module": "builtin:measured-boot", "config": {"profiles": [profile]}});
        let scenario =
            json!({"nodes": [{"name": "a", "evidence": evidence}], "policies": {"trust": trust}});
        fs::write(self.swtpm.path("scenario.json"), scenario.to_string()).unwrap();
        self.heddle("match scenario.json trust.state==trusted").0 == "a\n"
    }
}

/// The data of a PCR's events, or `None` if they are not known.
fn measured(claims: &Claims, index: u8) -> Option<Vec<&[u8]>> {
    let events = claims.pcrs[&sha256(index)].events.as_ref()?;
    Some(events.iter().map(|event| event.data.as_deref().unwrap()).collect())
}

#[test]
#[ignore = "needs swtpm and tpm2-tools"]
fn systemds_separator_becomes_the_last_event() {
    let mut machine = Machine::new();
    machine.boot();
    machine.start_systemd_261();
    let Attestation { claims, log_errors, .. } = machine.attest();
    assert!(log_errors.is_empty(), "{log_errors:?}");
    assert_eq!(claims.secure_boot, Some(true));
    assert_eq!(measured(&claims, 0).unwrap(), [b"firmware", &[0; 4][..], OS_SEPARATOR]);
    assert_eq!(measured(&claims, 12).unwrap(), [OS_SEPARATOR]);
}

#[test]
#[ignore = "needs swtpm and tpm2-tools"]
fn systemds_separator_hides_no_other_measurement() {
    let mut machine = Machine::new();
    machine.boot();
    machine.measure(8, b"boot command");
    machine.extend(&[7], b"before");
    machine.start_systemd_261();
    machine.extend(&[4], b"after");
    // A second time, as after a kexec, and in a PCR that systemd leaves alone.
    machine.extend(&[2, 8], OS_SEPARATOR);
    let Attestation { claims, log_errors, .. } = machine.attest();
    let unexplained = (0..10).filter(|index| measured(&claims, *index).is_none());
    assert_eq!(Vec::from_iter(unexplained), [2, 4, 7, 8]);
    assert_eq!((claims.secure_boot, log_errors.len()), (None, 4));
}

#[test]
#[ignore = "needs swtpm and tpm2-tools"]
fn a_profile_is_the_same_before_and_after_the_upgrade_and_trusts_both() {
    let mut machine = Machine::new();
    machine.boot();
    let (profile, _) = machine.profile();
    assert_eq!(profile["secure-boot"], true);
    let before = machine.attest().claims;
    machine.start_systemd_261();
    assert_eq!(machine.profile().0, profile);
    let after = machine.attest().claims;
    machine.extend(&[4], OS_SEPARATOR);
    let after_kexec = machine.attest().claims;
    let verdicts = [before, after, after_kexec].map(|it| machine.is_trusted(&it, &profile));
    assert_eq!(verdicts, [true, true, false]);
}

#[test]
#[ignore = "needs swtpm and tpm2-tools"]
fn firmware_that_records_a_weakness_proves_no_secure_boot() {
    let mut machine = Machine::new();
    for (weakness, words) in [
        (&b"UEFI Debug Mode"[..], "debugger"),
        (b"DMA Protection Disabled\0", "DMA"),
        (b"Security Level is Downgraded to 0", "Thunderbolt"),
        (&[1, 0, 0, 0], "failed to measure"),
    ] {
        machine.power_on();
        machine.measure(7, weakness);
        machine.measure(7, SECURE_BOOT_ON);
        let first = machine.attest();
        // After the variable and the separator, and with other data in the log.
        machine.boot();
        machine.measure_and_log(7, weakness, b"nothing to see");
        for Attestation { claims, log_errors, .. } in [first, machine.attest()] {
            assert_eq!(claims.secure_boot, None);
            assert!(log_errors[0].to_string().contains(words), "{log_errors:?}");
        }
    }
    let (profile, warnings) = machine.profile();
    assert!(profile["secure-boot"] == false && warnings.contains("does not prove Secure Boot"));
}
