//! Public quotes and event logs from real and cloud machines.

use std::fs;
use std::path::{Path, PathBuf};

use heddle_attest::replay;

use crate::{Sample, assert_refused, read, read_pcrs};

fn entries(folder: &str) -> impl Iterator<Item = PathBuf> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/tpm").join(folder);
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path())
}

#[test]
#[ignore = "needs ../shared"]
fn every_log_replays_to_its_recorded_values() {
    let logs =
        Vec::from_iter(entries("eventlogs").filter(|path| path.extension().unwrap() == "bin"));
    assert_eq!(logs.len(), 12);
    for log in logs {
        let recorded = read_pcrs(log.with_extension("pcrs.tsv"));
        assert_eq!(replay(&read(&log)).unwrap(), recorded, "{}", log.display());
    }
}

#[test]
#[ignore = "needs ../shared"]
fn every_quote_verifies_until_any_part_of_it_changes() {
    let folders = Vec::from_iter(entries("quotes"));
    assert_eq!(folders.len(), 5);
    for folder in folders {
        let logs = Vec::from_iter(Some("eventlog.bin").filter(|name| folder.join(name).exists()));
        let nonce = String::from_utf8(read(folder.join("nonce.hex"))).unwrap();
        let sample = Sample::read(&folder, nonce.trim(), &logs);
        let claims = sample.verify().unwrap();
        assert_eq!(claims.pcrs.len(), sample.evidence.pcrs.len());
        assert_eq!(claims.secure_boot, logs.first().map(|_| true));

        assert_refused(sample.verify_after(|it| it.nonce.push(0)), "nonce", "");
        assert_refused(sample.verify_after(|it| it.evidence.signature[99] ^= 1), "signature", "");
        for id in claims.pcrs.keys() {
            assert_refused(
                sample.verify_after(|it| it.evidence.pcrs.get_mut(id).unwrap()[0] ^= 1),
                "pcrs",
                "",
            );
        }
        for event in claims.pcrs.values().flat_map(|pcr| pcr.events.iter().flatten()) {
            let result = sample.verify_after(|it| {
                let log = &mut it.evidence.logs[0];
                let at = log.windows(event.digest.len()).position(|window| window == event.digest);
                log[at.unwrap()] ^= 1;
            });
            assert_refused(result, "log", "does not replay");
        }
    }
}
