use heddle_claims::PcrId;

/// Why evidence or an enrolment is refused, or a TPM cannot be used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Bytes are not the structure that they should be, or use what is not supported.
    #[error("the {part} {cause}")]
    #[non_exhaustive]
    Malformed {
        /// Such as `quote`, `signature` or `log`.
        part: &'static str,
        /// The rest of the sentence.
        cause: String,
    },
    /// The attestation key did not sign this quote.
    #[error("the signature does not match the quote and the attestation key")]
    Signature,
    /// The quote answers another challenge.
    #[error("the quote is for another nonce, `{0}`")]
    OtherNonce(String),
    /// The quote's nonce is not open for this node.
    #[error("the quote's nonce has been used, has expired, or was not issued to this node")]
    StaleNonce,
    /// The quote covers other PCRs than the challenge asked for.
    #[error("the quote does not cover the PCRs that were asked for")]
    Selection,
    /// The quote covers a PCR for which the evidence has no value of the right length.
    #[error("the quote covers {0}, but its value is not given")]
    MissingPcr(PcrId),
    /// Some PCR value is not what the TPM signed.
    #[error("the PCR values do not hash to the quote's digest")]
    PcrDigest,
    /// The logs lead to another value than the TPM signed.
    #[error("the log does not replay to the quoted value of {0}")]
    Replay(PcrId),
    /// A log is of another bank, or of PCRs that are not quoted.
    #[error("the log has no event for any PCR that the quote covers")]
    UnrelatedLog,
    /// The firmware has recorded that its checks could have been bypassed. This refuses nothing.
    #[error("PCR 7 does not prove Secure Boot, since it records that {0}")]
    WeakSecureBoot(&'static str),
    /// The endorsement key is not known to be a real TPM's.
    #[error("the endorsement key is not trusted: {0}")]
    Endorsement(String),
    /// The node has another TPM, or the TPM another node.
    #[error("{0}")]
    Conflict(String),
    /// The secret is not that of an open credential.
    #[error("the secret is wrong, or its credential has been used or has expired")]
    Activation,
    /// The node has not enrolled.
    #[error("the node is not enrolled")]
    NotEnrolled,
    /// There is no room for another open enrolment.
    #[error("too many enrolments are under way")]
    Busy,
    /// The system has no random numbers to give.
    #[error("there are no random numbers: {0}")]
    Random(String),
    /// The node's TPM cannot be reached, or refuses a command.
    #[error("the TPM {0}")]
    Tpm(String),
}

impl Error {
    pub(crate) fn malformed(part: &'static str, cause: impl Into<String>) -> Self {
        Self::Malformed { part, cause: cause.into() }
    }

    /// A stable name.
    pub fn code(&self) -> &'static str {
        match self {
            Self::Malformed { .. } => "malformed",
            Self::Signature => "signature",
            Self::OtherNonce(_) | Self::StaleNonce => "nonce",
            Self::Selection => "selection",
            Self::MissingPcr(_) | Self::PcrDigest => "pcrs",
            Self::Replay(_) | Self::UnrelatedLog | Self::WeakSecureBoot(_) => "log",
            Self::Endorsement(_) => "endorsement",
            Self::Conflict(_) => "conflict",
            Self::Activation => "activation",
            Self::NotEnrolled => "not-enrolled",
            Self::Busy => "busy",
            Self::Random(_) => "random",
            Self::Tpm(_) => "tpm",
        }
    }
}
