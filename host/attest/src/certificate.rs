//! Whether a TPM's maker has certified an endorsement key.

use std::time::{SystemTime, UNIX_EPOCH};

use heddle_claims::Bank;
use p521::ecdsa::signature::hazmat::PrehashVerifier;
use rsa::pkcs1::DecodeRsaPublicKey;
use rustls_pki_types::pem::PemObject;
use rustls_pki_types::{
    AlgorithmIdentifier, CertificateDer, InvalidSignature, SignatureVerificationAlgorithm,
    TrustAnchor, UnixTime, alg_id,
};
use webpki::{EndEntityCert, KeyUsage};

use crate::hash::hash;
use crate::key::{Kind, Signature};
use crate::wire::padded;
use crate::{Error, PublicKey};

/// 2.23.133.8.1, the TCG's extended key usage for an endorsement key.
const EK_USAGE: &[u8] = &[0x67, 0x81, 0x05, 0x08, 0x01];

/// The certificates of the TPM makers whom the operator trusts.
#[derive(Clone, Debug, Default)]
pub struct Roots {
    anchors: Vec<TrustAnchor<'static>>,
    intermediates: Vec<CertificateDer<'static>>,
}

impl Roots {
    /// Trusts one certificate in DER, or any number in PEM.
    pub fn add_roots(&mut self, bytes: &[u8]) -> Result<(), Error> {
        self.anchors.extend(read(bytes)?.into_iter().map(|(_, anchor)| anchor));
        Ok(())
    }

    /// Adds certificates that are trusted only as far as they chain to a root.
    pub fn add_intermediates(&mut self, bytes: &[u8]) -> Result<(), Error> {
        for (certificate, _) in read(bytes)? {
            // Such as one that marks its policies as critical. No chain through it would be found.
            if let Err(error) = EndEntityCert::try_from(&certificate) {
                let cause =
                    format!("cannot be an intermediate ({error}); add it as a root instead");
                return Err(Error::malformed("certificate", cause));
            }
            self.intermediates.push(certificate);
        }
        Ok(())
    }

    /// Succeeds if `certificate`, in DER, chains to a root and is for `key`.
    pub(crate) fn check(
        &self,
        certificate: &[u8],
        key: &PublicKey,
        now: SystemTime,
    ) -> Result<(), String> {
        let der = CertificateDer::from(without_padding(certificate));
        let certificate = EndEntityCert::try_from(&der)
            .map_err(|error| format!("its certificate cannot be read ({error})"))?;
        if PublicKey::parse(&certificate.subject_public_key_info()).ok().as_ref() != Some(key) {
            return Err("its certificate is for another key".into());
        }
        let algorithms = SCHEMES.each_ref().map(|it| it as &dyn SignatureVerificationAlgorithm);
        let now = UnixTime::since_unix_epoch(now.duration_since(UNIX_EPOCH).unwrap_or_default());
        let usage = KeyUsage::required_if_present(EK_USAGE);
        let (anchors, intermediates) = (&self.anchors, &self.intermediates);
        match certificate.verify_for_usage(
            &algorithms,
            anchors,
            intermediates,
            now,
            usage,
            None,
            None,
        ) {
            Ok(_) => Ok(()),
            Err(error) => Err(format!("its certificate does not chain to a root ({error})")),
        }
    }
}

fn read(bytes: &[u8]) -> Result<Vec<(CertificateDer<'static>, TrustAnchor<'static>)>, Error> {
    let refuse = |error: &dyn std::fmt::Display| {
        Error::malformed("certificate", format!("is not X.509 in PEM or DER ({error})"))
    };
    let pem: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(bytes).collect();
    let mut certificates = pem.map_err(|error| refuse(&error))?;
    if certificates.is_empty() {
        certificates.push(bytes.to_vec().into());
    }
    let with_anchor = |der: CertificateDer<'static>| {
        let anchor = webpki::anchor_from_trusted_cert(&der).map_err(|it| refuse(&it))?.to_owned();
        Ok((der, anchor))
    };
    certificates.into_iter().map(with_anchor).collect()
}

/// A TPM's storage for a certificate is often longer than the certificate.
fn without_padding(der: &[u8]) -> &[u8] {
    match *der {
        [0x30, 0x82, high, low, ..] => {
            der.get(..4 + usize::from(u16::from_be_bytes([high, low]))).unwrap_or(der)
        }
        _ => der,
    }
}

/// The type of an issuer's key, with the way in which it signs.
#[derive(Clone, Copy, Debug)]
enum Signer {
    RsaSsa,
    RsaPss,
    P256,
    P384,
    P521,
}

/// A signer, a signature algorithm, and the latter's hash.
#[derive(Debug)]
struct Scheme(Signer, AlgorithmIdentifier, Bank);

const SCHEMES: [Scheme; 15] = [
    Scheme(Signer::RsaSsa, alg_id::RSA_PKCS1_SHA256, Bank::Sha256),
    Scheme(Signer::RsaSsa, alg_id::RSA_PKCS1_SHA384, Bank::Sha384),
    Scheme(Signer::RsaSsa, alg_id::RSA_PKCS1_SHA512, Bank::Sha512),
    Scheme(Signer::RsaPss, alg_id::RSA_PSS_SHA256, Bank::Sha256),
    Scheme(Signer::RsaPss, alg_id::RSA_PSS_SHA384, Bank::Sha384),
    Scheme(Signer::RsaPss, alg_id::RSA_PSS_SHA512, Bank::Sha512),
    Scheme(Signer::P256, alg_id::ECDSA_SHA256, Bank::Sha256),
    Scheme(Signer::P256, alg_id::ECDSA_SHA384, Bank::Sha384),
    Scheme(Signer::P256, alg_id::ECDSA_SHA512, Bank::Sha512),
    Scheme(Signer::P384, alg_id::ECDSA_SHA256, Bank::Sha256),
    Scheme(Signer::P384, alg_id::ECDSA_SHA384, Bank::Sha384),
    Scheme(Signer::P384, alg_id::ECDSA_SHA512, Bank::Sha512),
    Scheme(Signer::P521, alg_id::ECDSA_SHA256, Bank::Sha256),
    Scheme(Signer::P521, alg_id::ECDSA_SHA384, Bank::Sha384),
    Scheme(Signer::P521, alg_id::ECDSA_SHA512, Bank::Sha512),
];

impl Scheme {
    fn verify(&self, key: &[u8], message: &[u8], signature: &[u8]) -> Option<()> {
        let &Self(signer, _, bank) = self;
        let rsa = || rsa::PublicKey::from_pkcs1_der(key).ok().map(Kind::Rsa);
        let ecdsa = Signature::EcdsaDer(signature);
        let (kind, signature) = match signer {
            Signer::RsaSsa => (rsa()?, Signature::RsaSsa(signature)),
            Signer::RsaPss => (rsa()?, Signature::RsaPss(signature)),
            Signer::P256 => (Kind::P256(p256::PublicKey::from_sec1_bytes(key).ok()?), ecdsa),
            Signer::P384 => (Kind::P384(p384::PublicKey::from_sec1_bytes(key).ok()?), ecdsa),
            Signer::P521 => return verify_p521(key, &hash(bank, &[message]), signature),
        };
        PublicKey::new("certificate", kind).ok()?.verify(bank, message, signature)
    }
}

/// Only issuers have this curve, so it is no kind of [`PublicKey`].
fn verify_p521(key: &[u8], digest: &[u8], signature: &[u8]) -> Option<()> {
    let key = p521::ecdsa::VerifyingKey::from_sec1_bytes(key).ok()?;
    let signature = p521::ecdsa::Signature::from_der(signature).ok()?;
    // ECDSA reads the digest as a number, so this lets one of SHA-256 pass any check of its length.
    key.verify_prehash(&padded(digest, Bank::Sha512.size())?, &signature).ok()
}

impl SignatureVerificationAlgorithm for Scheme {
    fn verify_signature(
        &self,
        key: &[u8],
        message: &[u8],
        signature: &[u8],
    ) -> Result<(), InvalidSignature> {
        self.verify(key, message, signature).ok_or(InvalidSignature)
    }

    fn public_key_alg_id(&self) -> AlgorithmIdentifier {
        match self.0 {
            Signer::RsaSsa | Signer::RsaPss => alg_id::RSA_ENCRYPTION,
            Signer::P256 => alg_id::ECDSA_P256,
            Signer::P384 => alg_id::ECDSA_P384,
            Signer::P521 => alg_id::ECDSA_P521,
        }
    }

    fn signature_alg_id(&self) -> AlgorithmIdentifier {
        self.1
    }
}
