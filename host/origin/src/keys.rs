//! Public keys, as `cosign generate-key-pair` and `cosign public-key` write them.

use std::path::Path;

use aws_lc_rs::digest::{Digest, SHA256};
use aws_lc_rs::signature::{
    ECDSA_P256_SHA256_ASN1, ParsedPublicKey, RSA_PKCS1_2048_8192_SHA256, VerificationAlgorithm,
};
use rustls_pki_types::SubjectPublicKeyInfoDer;
use rustls_pki_types::pem::PemObject;

use crate::{Signer, digest_of};

/// Both sign a SHA-256, so that a signature can be checked again without the component.
const ALGORITHMS: [&dyn VerificationAlgorithm; 2] =
    [&ECDSA_P256_SHA256_ASN1, &RSA_PKCS1_2048_8192_SHA256];

#[derive(Clone)]
pub(crate) struct Key {
    pub(crate) signer: Signer,
    public: ParsedPublicKey,
}

impl PartialEq for Key {
    fn eq(&self, other: &Self) -> bool {
        self.signer == other.signer
    }
}

impl Key {
    /// All the keys in a file.
    pub(crate) fn read(path: &Path) -> Result<Vec<Self>, String> {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let text = crate::read_text(path).map_err(|error| error.to_string());
        text.and_then(|text| Self::parse(&name, &text))
            .map_err(|cause| format!("the key {} cannot be used: {cause}", path.display()))
    }

    fn parse(name: &str, text: &str) -> Result<Vec<Self>, String> {
        if text.contains("PRIVATE KEY-----") {
            return Err("it is a private key; name the public one, such as cosign.pub".into());
        }
        let mut keys = Vec::new();
        for der in SubjectPublicKeyInfoDer::pem_slice_iter(text.as_bytes()) {
            let der = der.map_err(|_| "its PEM is damaged")?;
            let public = ALGORITHMS
                .into_iter()
                .find_map(|algorithm| ParsedPublicKey::new(algorithm, &der).ok())
                .ok_or("it is neither ECDSA on P-256 nor RSA")?;
            let signer = Signer { key: name.to_owned(), fingerprint: digest_of(&der) };
            keys.push(Self { signer, public });
        }
        if keys.is_empty() {
            return Err("it has no line `-----BEGIN PUBLIC KEY-----`".into());
        }
        Ok(keys)
    }

    /// Whether `signature` is this key's, for the bytes whose `digest` is `sha256:` and hex.
    pub(crate) fn has_signed(&self, digest: &str, signature: &[u8]) -> bool {
        let Ok(hash) = hex::decode(digest.trim_start_matches("sha256:")) else { return false };
        Digest::import_less_safe(&hash, &SHA256)
            .and_then(|hash| self.public.verify_digest_sig(&hash, signature))
            .is_ok()
    }
}
