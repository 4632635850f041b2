//! Whether a TPM's maker has certified an endorsement key.

use std::time::{SystemTime, UNIX_EPOCH};

use rustls_pki_types::pem::PemObject;
use rustls_pki_types::{CertificateDer, TrustAnchor, UnixTime};
use webpki::{ALL_VERIFICATION_ALGS, EndEntityCert, KeyUsage};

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
        let now = UnixTime::since_unix_epoch(now.duration_since(UNIX_EPOCH).unwrap_or_default());
        let usage = KeyUsage::required_if_present(EK_USAGE);
        let (anchors, intermediates) = (&self.anchors, &self.intermediates);
        match certificate.verify_for_usage(
            ALL_VERIFICATION_ALGS,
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
