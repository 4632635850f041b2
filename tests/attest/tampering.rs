//! One deliberate change at a time, with the error that must name it.

use heddle_attest::{MAX_LOG, replay};

use crate::{Sample, assert_refused, sha256};

/// The bytes of the header event in the example's logs, and of an event's fields before its data.
const HEADER: usize = 65;
const FIELDS: usize = 50;

fn find(log: &[u8], part: &[u8]) -> usize {
    log.windows(part.len()).position(|window| window == part).unwrap()
}

#[test]
fn data_is_claimed_only_where_it_hashes_to_its_digest() {
    let claims = Sample::example().verify().unwrap();
    let data = Vec::from_iter(
        claims.pcrs[&sha256(0)].events.iter().flatten().map(|it| it.data.as_deref()),
    );
    assert_eq!(data, [Some(&b"example firmware 1.0"[..]), None, Some(&[0; 4])]);
    assert_eq!(claims.secure_boot, Some(true));

    let claims = Sample::example().verify_after(|it| {
        let at = find(&it.evidence.logs[0], b"o\0t\0\x01");
        it.evidence.logs[0][at + 4] = 0;
    });
    assert_eq!(claims.unwrap().secure_boot, None);
}

#[test]
fn what_the_quote_does_not_cover_is_no_claim() {
    let sample = Sample::example();
    let claims = sample.verify_after(|it| {
        it.evidence.pcrs.insert(sha256(8), vec![8; 32]);
        let event =
            [&[8, 0, 0, 0], &it.evidence.logs[1][HEADER + 4..][..FIELDS - 8], &[0; 4]].concat();
        it.evidence.logs[0].extend(event);
    });
    assert_eq!(claims.unwrap(), sample.verify().unwrap());
}

#[test]
fn without_a_log_no_event_is_claimed_and_none_is_ruled_out() {
    let claims = Sample::example().verify_after(|it| it.evidence.logs.clear()).unwrap();
    assert_eq!((&claims.pcrs[&sha256(17)].events, claims.secure_boot), (&None, None));
    assert_eq!(claims.pcrs[&sha256(19)].events, Some(Vec::new()));
}

#[test]
fn bytes_cannot_move_from_one_pcr_to_the_next() {
    let result = Sample::example().verify_after(|it| {
        it.evidence.logs.clear();
        let byte = it.evidence.pcrs.get_mut(&sha256(0)).unwrap().pop().unwrap();
        it.evidence.pcrs.get_mut(&sha256(1)).unwrap().insert(0, byte);
    });
    assert_refused(result, "pcrs", "PCR 0 (sha256)");
}

#[test]
fn each_change_is_named() {
    type Change = fn(&mut Sample);
    let changes: [(Change, &str, &str); 16] = [
        (|it| it.nonce.truncate(2), "nonce", "c0ffee"),
        (|it| it.nonce.clear(), "nonce", "c0ffee"),
        (|it| it.evidence.quote[50] ^= 1, "signature", "does not match"),
        (|it| it.evidence.quote[0] = 0, "malformed", "lacks the mark"),
        (|it| it.evidence.quote.push(0), "malformed", "quote should end at byte"),
        (|it| it.evidence.quote.truncate(40), "malformed", "quote is cut short"),
        (|it| it.evidence.signature[10] ^= 1, "signature", "does not match"),
        (|it| it.evidence.signature.push(0), "malformed", "signature should end at byte"),
        (|it| it.evidence.signature = vec![0, 0x10], "malformed", "unsupported scheme"),
        (|it| it.evidence.pcrs.get_mut(&sha256(19)).unwrap()[0] = 1, "pcrs", "do not hash"),
        (|it| _ = it.evidence.pcrs.remove(&sha256(7)), "pcrs", "PCR 7"),
        (|it| it.evidence.logs[1][HEADER + 20] ^= 1, "log", "PCR 17"),
        (|it| it.evidence.logs[1].truncate(HEADER + FIELDS + 13), "log", "PCR 17"),
        (|it| it.evidence.logs[1].extend(b"junk"), "malformed", "event 6, at byte 328"),
        (|it| it.evidence.logs[0].truncate(HEADER), "malformed", "no measurements"),
        (
            |it| it.evidence.logs = vec![it.evidence.logs[0].clone(); 5],
            "malformed",
            "limit of 4 logs",
        ),
    ];
    for (change, code, words) in changes {
        assert_refused(Sample::example().verify_after(change), code, words);
    }
}

#[test]
fn a_firmware_log_cannot_leave_a_pcr_out() {
    let result = Sample::example().verify_after(|it| {
        let at = find(&it.evidence.logs[0], &[2, 0, 0, 0, 4, 0, 0, 0]);
        it.evidence.logs[0].drain(at..at + FIELDS + 4);
    });
    assert_refused(result, "log", "PCR 2");
}

#[test]
fn a_logs_lengths_and_counts_are_checked_before_use() {
    let log = &Sample::example().evidence.logs[0];
    for (at, words) in [
        (HEADER - 9, "lists 4294967295 algorithms"),
        (HEADER, "PCR 4294967295, which no TPM has"),
        (HEADER + 8, "has 4294967295 digests"),
        (HEADER + FIELDS - 4, "needs 4294967295 bytes"),
    ] {
        let mut log = log.clone();
        log[at..at + 4].fill(0xFF);
        assert_refused(replay(&log), "malformed", words);
    }
    assert_refused(replay(&vec![0; MAX_LOG + 1]), "malformed", "over the limit");
    for filler in [0, 0xFF] {
        assert_eq!(replay(&[&log[..], &[filler; 999]].concat()).unwrap(), replay(log).unwrap());
    }
}
