//! The verifier of TPM evidence, kept off the engine's thread and in step with the store.

use std::sync::Arc;

use heddle_attest::{PublicKey, Roots, Verifier};
use heddle_scenario::AttestationSettings;
use tokio::sync::{Mutex, MutexGuard};

use crate::engine::Handle;
use crate::error::{Error, Result};
use crate::model::{Bytes, Enrolment};

#[derive(Default)]
pub(crate) struct Attestation(Mutex<Checker>);

struct Checker {
    verifier: Verifier,
    /// What it was made from: the settings, and the bytes of the roots and the intermediates.
    basis: Option<(AttestationSettings, [Vec<Vec<u8>>; 2])>,
}

impl Default for Checker {
    fn default() -> Self {
        Self { verifier: Verifier::new(Roots::default()), basis: None }
    }
}

impl Checker {
    /// A checker for new settings, or `None` if nothing has changed. It has no open nonces.
    async fn renewed(
        &self,
        settings: &AttestationSettings,
        engine: &Handle,
    ) -> Result<Option<Self>> {
        let read = |path: &std::path::PathBuf| {
            std::fs::read(path).map_err(|it| Error::invalid(it).about(path.display()))
        };
        let [roots, intermediates] = [&settings.roots, &settings.intermediates]
            .map(|it| it.iter().map(read).collect::<Result<Vec<_>>>());
        let (settings, [roots, intermediates]) = &(settings.clone(), [roots?, intermediates?]);
        let basis = Some((settings.clone(), [roots.clone(), intermediates.clone()]));
        if self.basis == basis {
            return Ok(None);
        }
        let mut trusted = Roots::default();
        for (path, bytes) in settings.roots.iter().zip(roots) {
            trusted.add_roots(bytes).map_err(|it| Error::from(it).about(path.display()))?;
        }
        for (path, bytes) in settings.intermediates.iter().zip(intermediates) {
            trusted.add_intermediates(bytes).map_err(|it| Error::from(it).about(path.display()))?;
        }
        let mut verifier = Verifier::new(trusted);
        settings.pcrs.clone().into_iter().for_each(|pcrs| verifier.select(pcrs));
        for (node, Enrolment { ek, ak }) in engine.read(|it| Ok(it.enrolments())).await? {
            verifier.restore(
                &node,
                ek.parse().map_err(Error::storage)?,
                PublicKey::parse(&ak.0)?,
            )?;
        }
        for (node, key) in &settings.keys {
            let listed = verifier.list(node, key.parse().map_err(Error::invalid)?);
            listed.map_err(|it| {
                Error::from(it).about(format!("the key of `{node}` in `server.attestation.keys`"))
            })?;
        }
        Ok(Some(Self { verifier, basis }))
    }
}

impl Attestation {
    async fn lock(&self) -> MutexGuard<'_, Checker> {
        self.0.lock().await
    }

    /// Fails where [`Self::renew`] would. Nodes go on attesting between the two.
    pub(crate) async fn check(
        &self,
        settings: &AttestationSettings,
        engine: &Handle,
    ) -> Result<()> {
        self.lock().await.renewed(settings, engine).await.map(drop)
    }

    /// Takes up new settings.
    pub(crate) async fn renew(
        &self,
        settings: &AttestationSettings,
        engine: &Handle,
    ) -> Result<()> {
        let mut checker = self.lock().await;
        if let Some(renewed) = checker.renewed(settings, engine).await? {
            *checker = renewed;
        }
        Ok(())
    }

    /// Runs `work`, which may take milliseconds, where it holds up no other request.
    pub(crate) async fn with<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&mut Verifier) -> Result<T, heddle_attest::Error> + Send + 'static,
    ) -> Result<T> {
        let own = self.clone();
        let done =
            tokio::task::spawn_blocking(move || work(&mut own.0.blocking_lock().verifier)).await;
        Ok(done.map_err(Error::unavailable)??)
    }

    pub(crate) async fn finish_enrolment(
        &self,
        engine: &Handle,
        by: String,
        node: String,
        secret: &[u8],
    ) -> Result<()> {
        let verifier = &mut self.lock().await.verifier;
        let before = verifier.enrolment(&node).map(|(ek, ak)| (ek.clone(), ak.clone()));
        verifier.finish_enrolment(&node, secret, engine.shared.clock.system_time())?;
        let (ek, ak) = verifier.enrolment(&node).expect("it has just enrolled");
        let (name, enrolment) =
            (node.clone(), Enrolment { ek: ek.to_string(), ak: Bytes(ak.to_der()) });
        let stored = engine.write(move |it| {
            it.enrol(&by, &name, enrolment);
            Ok(())
        });
        stored.await.inspect_err(|_| {
            verifier.forget(&node);
            before.map(|(ek, ak)| verifier.restore(&node, ek, ak));
        })
    }

    pub(crate) async fn unenrol(&self, engine: &Handle, by: String, node: String) -> Result<()> {
        let (mut checker, name) = (self.lock().await, node.clone());
        engine.write(move |it| it.unenrol(&by, &name)).await?;
        checker.verifier.forget(&node);
        Ok(())
    }
}
