//! PCRs that are extended while a quote is made, as Linux's IMA does with PCR 10.

use std::io::{Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::time::SystemTime;
use std::{fs, thread};

use heddle_attest::{Error, Tpm};
use heddle_claims::Claims;

use crate::swtpm::{Swtpm, extend_command, verifier_for};
use crate::{assert_refused, sha256};

/// `TPM_CC_Quote`.
const QUOTE: [u8; 4] = [0, 0, 0x01, 0x58];

/// One command or answer, or `None` once the other side has hung up.
fn receive(socket: &mut UnixStream) -> Option<Vec<u8>> {
    let mut message = vec![0; 10];
    socket.read_exact(&mut message).ok()?;
    message.resize(u32::from_be_bytes(message[2..6].try_into().unwrap()) as usize, 0);
    socket.read_exact(&mut message[10..]).unwrap();
    Some(message)
}

/// Attests through a relay that extends some PCRs just before each quote, and some just after.
fn attest(swtpm: &Swtpm, before: &[u8], after: &[u8]) -> Result<Claims, Error> {
    let (mut verifier, now) = (verifier_for(&[swtpm]), SystemTime::now());
    swtpm.enrol("a", &mut verifier)?;
    let challenge = verifier.challenge("a", now)?;
    _ = fs::remove_file(swtpm.path("relay"));
    let listener = UnixListener::bind(swtpm.path("relay")).unwrap();
    let mut tpm = UnixStream::connect(swtpm.path("tpm")).unwrap();
    let mut ask = move |command: &[u8]| {
        tpm.write_all(command).unwrap();
        receive(&mut tpm).unwrap()
    };
    let relay = move || {
        let (mut client, _) = listener.accept().unwrap();
        while let Some(command) = receive(&mut client) {
            let is_quote = command[6..10] == QUOTE;
            for index in before.iter().filter(|_| is_quote) {
                ask(&extend_command(*index, &[1; 32]));
            }
            let answer = ask(&command);
            for index in after.iter().filter(|_| is_quote) {
                ask(&extend_command(*index, &[2; 32]));
            }
            client.write_all(&answer).unwrap();
        }
    };
    let evidence = thread::scope(|scope| {
        scope.spawn(relay);
        Tpm::open(swtpm.path("relay")).unwrap().quote(&challenge)
    })?;
    Ok(verifier.verify("a", &evidence, now)?.claims)
}

#[test]
#[ignore = "needs swtpm and tpm2-tools"]
fn a_pcr_that_moves_on_one_side_of_the_quote_is_still_quoted() {
    let swtpm = Swtpm::start();
    assert_eq!(attest(&swtpm, &[10], &[]).unwrap().pcrs.len(), 24);
    assert_eq!(attest(&swtpm, &[], &[10]).unwrap().pcrs.len(), 24);
}

#[test]
#[ignore = "needs swtpm and tpm2-tools"]
fn only_imas_pcr_is_left_out_for_never_holding_still() {
    let swtpm = Swtpm::start();
    let claims = attest(&swtpm, &[10], &[10]).unwrap();
    assert!(claims.pcrs.len() == 23 && !claims.pcrs.contains_key(&sha256(10)));
    assert_refused(attest(&swtpm, &[7], &[7]), "tpm", "change faster");
}
