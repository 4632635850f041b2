//! The kinds of text that a policy passes from its config to its answers.

use heddle_core::policy::TestOf;
use heddle_units::{Quantity, Share};

use crate::zones::Zone;

/// Says what is wrong with a text, which it quotes first so that the error is shown at its place.
pub(crate) type Check = fn(&str) -> Result<(), String>;

/// The values of `format` in a config's schema.
pub(crate) const FORMATS: [(&str, Check); 6] = [
    ("duration", |text| heddle_units::parse_duration(text).map(drop).map_err(|it| it.to_string())),
    ("portion", |text| Portion::parse(text).map(drop)),
    ("zone", |text| Zone::find(text).map(drop)),
    ("node-test", |text| check_test(TestOf::Nodes, text)),
    ("job-test", |text| check_test(TestOf::Jobs, text)),
    ("data-test", |text| check_test(TestOf::Data, text)),
];

fn check_test(of: TestOf, text: &str) -> Result<(), String> {
    of.parse(text).map(drop).map_err(|cause| format!("in `{text:.200}`, {cause}"))
}

/// How much of a resource.
#[derive(Clone, Copy)]
pub(crate) enum Portion {
    Share(Share),
    Amount(f64),
}

impl Portion {
    pub(crate) fn parse(text: &str) -> Result<Self, String> {
        if text.ends_with('%') {
            return text
                .parse()
                .map(Self::Share)
                .map_err(|error: heddle_units::Error| error.to_string());
        }
        // A float that a policy has worked out may have more digits than a quantity can.
        let amount = match text.parse::<f64>() {
            Ok(amount) if amount.is_finite() => amount,
            _ => text.parse::<Quantity>().map_err(|error| error.to_string())?.to_f64(),
        };
        if amount < 0.0 {
            return Err(format!("`{text}` is negative"));
        }
        Ok(Self::Amount(amount))
    }

    /// `scale` is the units in one whole.
    pub(crate) fn units(self, capacity: u64, scale: u32) -> u64 {
        match self {
            Self::Share(share) => share.of(capacity),
            Self::Amount(amount) => (amount * f64::from(scale)).round() as u64,
        }
    }
}
