//! A component with what is known of its origin, and the way from there to code that can run.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use heddle_sandbox::{Component, Sandbox};
use heddle_scenario::{Location, Module};

use crate::{Error, Provenance, Requirements, Signer, bundle, digest_of};

/// A component that has not been checked yet.
#[derive(Clone)]
pub struct Artifact {
    bytes: Arc<[u8]>,
    digest: String,
    provenance: Provenance,
    /// A built-in comes with the binary, and so needs no signature.
    is_builtin: bool,
    pub(crate) reference: Option<String>,
    pub(crate) unreadable: Vec<String>,
}

/// A component that has met the requirements, and has compiled.
#[non_exhaustive]
pub struct Checked {
    /// Its code.
    pub component: Component,
    /// Those of the required keys that have signed it.
    pub signers: Vec<Signer>,
}

/// Where the bundles of `cosign sign-blob` are looked for.
pub fn bundle_paths(component: &Path) -> [PathBuf; 3] {
    ["sigstore.json", "sigstore", "bundle"].map(|suffix| component.with_added_extension(suffix))
}

impl Artifact {
    /// For bytes that have been uploaded or stored.
    pub fn new(bytes: impl Into<Arc<[u8]>>, provenance: Provenance) -> Self {
        let bytes = bytes.into();
        Self {
            digest: digest_of(&bytes),
            bytes,
            provenance,
            is_builtin: false,
            reference: None,
            unreadable: Vec::new(),
        }
    }

    /// Takes a built-in, reads a file and the bundles beside it, or pulls from a registry.
    pub fn fetch(module: &Module) -> Result<Self, Error> {
        match module.location() {
            Location::Builtin(name) => {
                let artifact = Self::new(heddle_sandbox::builtin(name)?, Provenance::default());
                Ok(Self { is_builtin: true, ..artifact })
            }
            Location::File(path) => Self::read(path),
            #[cfg(feature = "registries")]
            Location::Registry(reference) => crate::registry::pull(reference),
            #[cfg(not(feature = "registries"))]
            Location::Registry(_) => Err(Error::Artifact(
                "this build cannot reach registries; build with the default features".into(),
            )),
            other => Err(Error::Artifact(format!("this Heddle cannot fetch {other:?}"))),
        }
    }

    fn read(path: &Path) -> Result<Self, Error> {
        let has_tag = path.file_name().is_some_and(|name| name.to_string_lossy().contains(':'));
        if has_tag && !path.exists() {
            return Err(Error::Artifact(
                "there is no such file; a reference begins with oci://".into(),
            ));
        }
        if let Some(name) = heddle_sandbox::builtin_names().find(|name| path.ends_with(name))
            && !path.exists()
        {
            return Err(Error::Artifact(format!(
                "there is no such file; did you mean builtin:{name}?"
            )));
        }
        let mut artifact = Self::new(heddle_sandbox::read_component(path)?, Provenance::default());
        for path in bundle_paths(path) {
            let signatures = match crate::read_text(&path) {
                Ok(text) => bundle::signatures(text.as_bytes()),
                Err(error) if error.kind() == ErrorKind::NotFound => continue,
                Err(error) => Err(error.to_string()),
            };
            match signatures {
                Ok(signatures) => artifact.provenance.add(signatures),
                Err(cause) => artifact.unreadable.push(format!("{}: {cause}", path.display())),
            }
        }
        Ok(artifact)
    }

    /// The component.
    pub fn bytes(&self) -> &Arc<[u8]> {
        &self.bytes
    }

    /// The component's, as `sha256:` and hex.
    pub fn digest(&self) -> &str {
        &self.digest
    }

    /// Its manifest and signatures.
    pub fn provenance(&self) -> &Provenance {
        &self.provenance
    }

    /// If it has just been pulled: from where, with its manifest's digest.
    pub fn reference(&self) -> Option<&str> {
        self.reference.as_deref()
    }

    /// What to call it, after it has been fetched from `module`.
    pub fn label(&self, module: &Module) -> String {
        self.reference.clone().unwrap_or_else(|| module.to_string())
    }

    /// Why some of what should be its signatures could not be read.
    pub fn unreadable_signatures(&self) -> &[String] {
        &self.unreadable
    }

    /// Says whether it meets the requirements, and by which keys.
    pub fn check(&self, requirements: &Requirements) -> Result<Vec<Signer>, Error> {
        let provenance = (!self.is_builtin).then_some(&self.provenance);
        match (requirements.check(&self.digest, provenance), self.unreadable.first()) {
            (Err(Error::Signature(cause)), Some(unreadable)) => {
                Err(Error::Signature(format!("{cause}; a signature cannot be read: {unreadable}")))
            }
            (outcome, _) => outcome,
        }
    }

    /// Checks it, and only then lets the compiler see it.
    pub fn load(
        &self,
        sandbox: &mut Sandbox,
        requirements: &Requirements,
    ) -> Result<Checked, Error> {
        let signers = self.check(requirements)?;
        Ok(Checked { component: sandbox.compile(&self.bytes)?, signers })
    }
}
