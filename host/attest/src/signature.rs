//! The signatures that TPMs make.

use aws_lc_rs::digest::Digest;
use aws_lc_rs::rsa::KeySize;
use aws_lc_rs::signature::{
    RSA_PKCS1_2048_8192_SHA1_FOR_LEGACY_USE_ONLY, RsaParameters, RsaPssSaltLength,
    RsaSignaturePadding, VerificationAlgorithm,
};
use heddle_claims::Bank;
use tpm2_protocol::data::{TpmtSignature, TpmuSignature};

use crate::hash::{algorithm, hash};
use crate::key::{Curve, KeyKind};
use crate::wire::{self, padded};
use crate::{Error, PublicKey, pss_sha1};

impl PublicKey {
    /// Checks a `TPMT_SIGNATURE`, and returns the hash that it uses.
    pub(crate) fn check_signature(&self, message: &[u8], signature: &[u8]) -> Result<Bank, Error> {
        let TpmtSignature { sig_alg, signature } = wire::parse("signature", signature)?;
        let hash_algorithm = match &signature {
            TpmuSignature::Rsassa(it) | TpmuSignature::Rsapss(it) => it.hash,
            TpmuSignature::Ecdsa(it) => it.hash,
            _ => {
                let cause = format!("uses the unsupported scheme {sig_alg}");
                return Err(Error::malformed("signature", cause));
            }
        };
        let bank = wire::bank("signature", hash_algorithm)?;
        let is_valid = match (self.kind, &signature) {
            (KeyKind::Rsa, TpmuSignature::Rsassa(it)) => self.is_rsassa(bank, message, &it.sig),
            (KeyKind::Rsa, TpmuSignature::Rsapss(it)) => self.is_pss(bank, message, &it.sig),
            (KeyKind::Ecc(curve), TpmuSignature::Ecdsa(it)) => {
                self.is_ecdsa(curve, &hash(bank, &[message]), &it.signature_r, &it.signature_s)
            }
            _ => false,
        };
        if is_valid { Ok(bank) } else { Err(Error::Signature) }
    }

    fn is_rsassa(&self, bank: Bank, message: &[u8], signature: &[u8]) -> bool {
        let parameters = rsa_parameters(RsaSignaturePadding::PKCS1, bank)
            .unwrap_or(&RSA_PKCS1_2048_8192_SHA1_FOR_LEGACY_USE_ONLY);
        parameters.verify_sig(&self.der, message, signature).is_ok()
    }

    fn is_pss(&self, bank: Bank, message: &[u8], signature: &[u8]) -> bool {
        let Some(parameters) = rsa_parameters(RsaSignaturePadding::PSS, bank) else {
            return pss_sha1::is_valid(&self.der, message, signature);
        };
        // Some TPMs salt with a digest's length, and others with all that fits.
        [RsaPssSaltLength::Digest, RsaPssSaltLength::Max].into_iter().any(|salt| {
            let parameters = parameters.copy_with_pss_salt_length(salt);
            parameters.verify_sig(&self.der, message, signature).is_ok()
        })
    }

    fn is_ecdsa(&self, curve: Curve, digest: &[u8], r: &[u8], s: &[u8]) -> bool {
        let size = curve.size();
        // ECDSA reads a digest's first `size` bytes as a number, whichever hash has made them. So
        // any digest can stand in for the one that the library pairs with the curve.
        let number = padded(&digest[..digest.len().min(size)], size);
        let (Some(number), Some(r), Some(s)) = (number, padded(r, size), padded(s, size)) else {
            return false;
        };
        Digest::import_less_safe(&number, algorithm(curve.bank()))
            .and_then(|digest| {
                curve.ecdsa().verify_digest_sig(&self.der, &digest, &[r, s].concat())
            })
            .is_ok()
    }
}

/// `None` for SHA-1.
fn rsa_parameters(padding: RsaSignaturePadding, bank: Bank) -> Option<&'static RsaParameters> {
    RsaParameters::get(padding, algorithm(bank), KeySize::Rsa2048)
}
