//! Software TPMs on Unix sockets, each with certificates from a maker of its own.

use std::fs;
use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, SystemTime};

use heddle_attest::{Challenge, EkKind, Error, Evidence, Identity, Roots, Tpm, Verifier};
use tempfile::TempDir;

pub(crate) struct Swtpm {
    process: Child,
    folder: TempDir,
}

impl Swtpm {
    pub(crate) fn start() -> Self {
        let folder = TempDir::new().unwrap();
        let ca = format!("{}/ca", folder.path().display());
        let set_up = format!(
            "mkdir state ca && : > options
             printf '%s\n' 'statedir = {ca}' 'signingkey = {ca}/key.pem' 'issuercert = {ca}/issuer.pem' \
               'certserial = {ca}/serial' > ca.conf
             printf '%s\n' \"create_certs_tool = $(command -v swtpm_localca)\" \
               \"create_certs_tool_config = $PWD/ca.conf\" \"create_certs_tool_options = $PWD/options\" > conf
             swtpm_setup --tpm2 --tpmstate \"$PWD/state\" --config conf --create-ek-cert \
               --pcr-banks sha1,sha256,sha384"
        );
        shell(folder.path(), &set_up);
        let process = Command::new("swtpm")
            .current_dir(&folder)
            .args([
                "socket",
                "--tpm2",
                "--tpmstate",
                "dir=state",
                "--flags",
                "not-need-init,startup-clear",
            ])
            .args(["--server", "type=unixio,path=tpm", "--ctrl", "type=unixio,path=tpm.ctrl"])
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let mut swtpm = Self { process, folder };
        while ["tpm", "tpm.ctrl"].iter().any(|name| UnixStream::connect(swtpm.path(name)).is_err())
        {
            assert_eq!(swtpm.process.try_wait().unwrap(), None, "swtpm has stopped");
            sleep(Duration::from_millis(20));
        }
        swtpm
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub(crate) fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    /// Runs tpm2-tools or the like in its folder. There is no resource manager to unload their keys.
    pub(crate) fn run(&self, command: &str) -> String {
        shell(self.folder.path(), &format!("{command} && tpm2_flushcontext -t"))
    }

    pub(crate) fn open(&self) -> Tpm {
        Tpm::open(self.path("tpm")).unwrap()
    }

    pub(crate) fn identity(&self) -> Identity {
        self.open().identity(EkKind::Rsa2048).unwrap()
    }

    pub(crate) fn quote(&self, challenge: &Challenge) -> Evidence {
        self.open().quote(challenge).unwrap()
    }

    pub(crate) fn enrol(&self, node: &str, verifier: &mut Verifier) -> Result<(), Error> {
        let mut tpm = self.open();
        let (kind, now) = (tpm.ek_kind()?, SystemTime::now());
        let credential = verifier.begin_enrolment(node, &tpm.identity(kind)?, now)?;
        verifier.finish_enrolment(node, &tpm.activate(kind, &credential)?, now)
    }

    /// Does what the processor does at a measured launch: resets PCRs 17 to 22, and measures `code`.
    pub(crate) fn launch(&self, code: &[u8]) {
        fs::write(self.path("code"), code).unwrap();
        self.run("swtpm_ioctl --unix tpm.ctrl -h - < code");
    }

    /// Extends a SHA-256 PCR from locality 2, as launched code may. tpm2-tools stay in locality 0.
    pub(crate) fn extend(&self, index: u8, digest: &[u8]) {
        shell(self.folder.path(), "swtpm_ioctl --unix tpm.ctrl -l 2");
        let (mut socket, mut answer) = (UnixStream::connect(self.path("tpm")).unwrap(), [0; 19]);
        socket.write_all(&extend_command(index, digest)).unwrap();
        socket.read_exact(&mut answer[..10]).unwrap();
        assert_eq!(answer[6..10], [0; 4], "the TPM refuses to extend PCR {index}");
        socket.read_exact(&mut answer[10..]).unwrap();
        shell(self.folder.path(), "swtpm_ioctl --unix tpm.ctrl -l 0");
    }

    pub(crate) fn reboot(&self) {
        self.run("tpm2_shutdown -c && swtpm_ioctl --unix tpm.ctrl -i && tpm2_startup -c");
    }
}

impl Drop for Swtpm {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

/// `TPM2_PCR_Extend` for a SHA-256 PCR.
pub(crate) fn extend_command(index: u8, digest: &[u8]) -> Vec<u8> {
    let head =
        format!("8002 00000041 00000182 {index:08x} 00000009 40000009 0000 00 0000 00000001 000b");
    [&hex::decode(head.replace(' ', "")).unwrap(), digest].concat()
}

/// A verifier that trusts the makers of these TPMs.
pub(crate) fn verifier_for(tpms: &[&Swtpm]) -> Verifier {
    let mut roots = Roots::default();
    for tpm in tpms {
        roots.add_roots(&tpm.read("ca/swtpm-localca-rootca-cert.pem")).unwrap();
        roots.add_intermediates(&tpm.read("ca/issuer.pem")).unwrap();
    }
    Verifier::new(roots)
}

fn shell(folder: &Path, script: &str) -> String {
    let mut shell = Command::new("sh");
    shell.current_dir(folder).env("TPM2TOOLS_TCTI", "swtpm:path=tpm");
    let output = shell.args(["-ec", script]).output().unwrap();
    assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}
