//! A real registry on loopback, with oras and cosign to fill it.

use std::fs::{self, File};
use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::{Child, Command};
use std::thread::sleep;
use std::time::Duration;

use serde_json::{Value, json};
use tempfile::TempDir;

pub(crate) const WASM_CONFIG: &str = "application/vnd.wasm.config.v0+json";

/// Both keep cosign away from Sigstore's public services.
const NO_SERVICES: &str = "--signing-config=signing.json --trusted-root=root.json";
const OLD_FORM: &str = "--use-signing-config=false --tlog-upload=false --new-bundle-format=false";

/// Where cosign puts a signature.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Form {
    Tag,
    Bundle,
}

impl Form {
    fn flags(self) -> &'static str {
        match self {
            Self::Tag => OLD_FORM,
            Self::Bundle => NO_SERVICES,
        }
    }
}

pub(crate) struct Registry {
    pub(crate) host: String,
    folder: TempDir,
    process: Option<Child>,
}

impl Registry {
    /// With the key pairs `ops` and `other`.
    pub(crate) fn new() -> Self {
        let mut registry = Self::prepare();
        registry.start(json!({}));
        registry
    }

    pub(crate) fn prepare() -> Self {
        let host = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
        let registry = Self { host, folder: TempDir::new().unwrap(), process: None };
        for (file, media_type) in [
            ("root.json", "application/vnd.dev.sigstore.trustedroot+json;version=0.1"),
            ("signing.json", "application/vnd.dev.sigstore.signingconfig.v0.2+json"),
        ] {
            registry.write(file, json!({"mediaType": media_type}).to_string());
        }
        for key in ["ops", "other"] {
            registry.run(&format!("cosign generate-key-pair --output-key-prefix {key}"));
        }
        registry
    }

    /// `config` is the registry's own, but for its address and its storage.
    pub(crate) fn start(&mut self, mut config: Value) {
        self.stop();
        config["version"] = "0.1".into();
        config["http"]["addr"] = self.host.as_str().into();
        config["storage"] = json!({"filesystem": {"rootdirectory": self.path("store")}});
        self.write("registry.json", config.to_string());
        let log = File::create(self.path("registry.log")).unwrap();
        let mut command = self.command("docker-registry serve registry.json");
        let started = command.stdout(log.try_clone().unwrap()).stderr(log).spawn();
        let mut process = started.expect("docker-registry is installed");
        while TcpStream::connect(&self.host).is_err() {
            let has_ended = process.try_wait().unwrap().is_some();
            assert!(!has_ended, "{}", String::from_utf8_lossy(&self.read("registry.log")));
            sleep(Duration::from_millis(20));
        }
        self.process = Some(process);
    }

    pub(crate) fn stop(&mut self) {
        if let Some(mut process) = self.process.take() {
            _ = process.kill();
            _ = process.wait();
        }
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub(crate) fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    pub(crate) fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.path(name), content).unwrap();
    }

    fn command(&self, line: &str) -> Command {
        let mut words = line.split_whitespace();
        let mut command = Command::new(words.next().unwrap());
        command.args(words).current_dir(&self.folder).env("HOME", self.folder.path());
        command.env_remove("DOCKER_CONFIG").env("COSIGN_PASSWORD", "");
        command.env("TUF_MIRROR", format!("http://{}/no-tuf", self.host));
        command
    }

    /// Runs a tool in the registry's folder, with `HOST` for its address, and returns what it prints.
    #[track_caller]
    pub(crate) fn run(&self, line: &str) -> String {
        let output = self.command(&line.replace("HOST", &self.host)).output();
        let output = output.unwrap_or_else(|error| panic!("{line}: {error}"));
        assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    }

    /// `oci://HOST/NAME`.
    pub(crate) fn reference(&self, name: &str) -> String {
        format!("oci://{}/{name}", self.host)
    }

    /// Has oras push a component as `NAME:TAG`, and returns its manifest's digest.
    pub(crate) fn push(&self, name: &str, component: &[u8]) -> String {
        let config = json!({
            "created": "2026-01-01T00:00:00Z",
            "architecture": "wasm",
            "os": "wasip2",
            "layerDigests": [heddle_origin::digest_of(component)],
            "component": {"exports": [], "imports": []},
        });
        self.write("config.json", config.to_string());
        self.write("policy.wasm", component);
        self.run(&format!(
            "oras push --plain-http HOST/{name} --config config.json:{WASM_CONFIG} policy.wasm:application/wasm"
        ));
        self.run(&format!("oras resolve --plain-http HOST/{name}"))
    }

    pub(crate) fn sign(&self, name: &str, key: &str, form: Form) {
        let flags = form.flags();
        self.run(&format!("cosign sign --yes --key {key}.key {flags} HOST/{name}"));
    }

    /// Returns the bundle, which with [`Form::Tag`] is in cosign 2's format.
    pub(crate) fn sign_blob(&self, component: &[u8], key: &str, form: Form) -> Vec<u8> {
        let flags = form.flags();
        self.write("blob", component);
        self.run(&format!(
            "cosign sign-blob --yes --key {key}.key {flags} --bundle blob.json blob"
        ));
        self.read("blob.json")
    }

    /// Has cosign attest a claim about an artifact, which is no signature of it.
    pub(crate) fn attest(&self, name: &str, key: &str) {
        self.write("claim.json", r#"{"scan": "failed"}"#);
        self.run(&format!(
            "cosign attest --yes --key {key}.key {NO_SERVICES} --predicate claim.json --type custom HOST/{name}"
        ));
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        self.stop();
    }
}
