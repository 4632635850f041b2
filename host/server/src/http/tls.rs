//! The server's certificate, which is read again whenever its files change.

use std::hash::{DefaultHasher, Hasher};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::sync::watch;
use tokio_rustls::TlsAcceptor;

use crate::config::hash_metadata;
use crate::error::{Error, Result};

const POLL: Duration = Duration::from_millis(500);

/// The receiver always has the last sound pair of files.
pub(super) fn follow(chain: PathBuf, key: PathBuf) -> Result<watch::Receiver<TlsAcceptor>> {
    let mut read = stamp(&chain, &key);
    let (sender, receiver) = watch::channel(acceptor(&chain, &key)?);
    tokio::spawn(async move {
        let mut last_seen = read;
        loop {
            tokio::time::sleep(POLL).await;
            let seen = stamp(&chain, &key);
            // The two are written one after the other, so they must first come to rest.
            if seen != read && seen == last_seen {
                read = seen;
                match acceptor(&chain, &key) {
                    Ok(renewed) => {
                        sender.send_replace(renewed);
                        tracing::info!("the certificate in {} is now served", chain.display());
                    }
                    Err(error) => tracing::error!("the former certificate stays: {error}"),
                }
            }
            last_seen = seen;
        }
    });
    Ok(receiver)
}

fn stamp(chain: &Path, key: &Path) -> u64 {
    let mut hasher = DefaultHasher::new();
    hash_metadata(chain, &mut hasher);
    hash_metadata(key, &mut hasher);
    hasher.finish()
}

fn acceptor(chain: &Path, key: &Path) -> Result<TlsAcceptor> {
    let unreadable = |path: &Path, what: &str, cause: &dyn std::fmt::Display| {
        Error::invalid(format!("cannot read {what} from {}: {cause}", path.display()))
    };
    let certificates =
        CertificateDer::pem_file_iter(chain).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let certificates = certificates.map_err(|it| unreadable(chain, "a certificate", &it))?;
    let secret =
        PrivateKeyDer::from_pem_file(key).map_err(|it| unreadable(key, "a private key", &it))?;
    let builder = rustls::ServerConfig::builder_with_provider(
        rustls::crypto::aws_lc_rs::default_provider().into(),
    );
    let config = builder
        .with_safe_default_protocol_versions()
        .expect("the provider has them")
        .with_no_client_auth()
        .with_single_cert(certificates, secret);
    Ok(Arc::new(config.map_err(|it| unreadable(chain, "a certificate for the key", &it))?).into())
}
