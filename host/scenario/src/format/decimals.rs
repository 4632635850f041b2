//! Numbers as a European spreadsheet saves them, with a decimal comma and points between thousands.

use crate::Diagnostic;
use crate::value::{Kind, Result, Value};

/// What the cells of one CSV file have shown so far.
#[derive(Default)]
pub(super) struct Decimals {
    has_decimal_comma: bool,
    /// The first number such as `1.024`.
    doubtful_point: Option<Value>,
    /// The first attribute such as `2,5`.
    attribute_with_comma: Option<Value>,
}

impl Decimals {
    /// A cell that holds a number and perhaps a unit, with a point in place of a decimal comma.
    pub(super) fn number(&mut self, cell: &Value) -> Result<Value> {
        let text = cell.text()?;
        let Some(number) = Number::split(text) else { return Ok(cell.clone()) };
        if number.mark == '.' {
            if number.could_be_thousands() {
                self.doubtful_point.get_or_insert_with(|| cell.clone());
            }
            return Ok(cell.clone());
        }
        if number.could_be_thousands() {
            return Err(cell.error(number.doubt(',')));
        }
        self.has_decimal_comma = true;
        Ok(cell.with_kind(Kind::Text { text: text.replace(',', ".").into(), is_quoted: true }))
    }

    /// An attribute may be any text, such as the list `0,1`, so it stays as it is.
    pub(super) fn attribute(&mut self, cell: &Value) -> Result<Value> {
        if Number::split(cell.text()?).is_some_and(|it| it.mark == ',' && it.unit.is_empty()) {
            self.attribute_with_comma.get_or_insert_with(|| cell.clone());
        }
        Ok(cell.clone())
    }

    /// Returns warnings. Only the whole file shows whether its points are decimal ones.
    pub(super) fn finish(self, delimiter: u8) -> Result<Vec<Diagnostic>> {
        let mut warnings = Vec::new();
        if delimiter != b';' && !self.has_decimal_comma {
            return Ok(warnings);
        }
        if let Some(cell) = &self.doubtful_point
            && let Some(number) = Number::split(cell.text()?)
        {
            if self.has_decimal_comma {
                return Err(cell.error(number.doubt(',')));
            }
            warnings.push(cell.error(number.doubt('.') + "; it is read as the fraction"));
        }
        if let Some(cell) = &self.attribute_with_comma {
            let text = cell.text()?;
            let number = text.replace(',', ".");
            let cause = format!("the attribute `{text}` is text; for a number, write `{number}`");
            warnings.push(cell.error(cause));
        }
        Ok(warnings)
    }
}

/// A number with exactly one comma or point, such as `1,5Gi`.
struct Number<'a> {
    whole: &'a str,
    mark: char,
    fraction: &'a str,
    unit: &'a str,
}

impl<'a> Number<'a> {
    fn split(text: &'a str) -> Option<Self> {
        let (whole, rest) = text.split_once([',', '.'])?;
        let unit = rest.trim_start_matches(|c: char| c.is_ascii_digit());
        let fraction = &rest[..rest.len() - unit.len()];
        let mark = char::from(text.as_bytes()[whole.len()]);
        let number = Self { whole, mark, fraction, unit };
        let digits = number.whole_digits();
        let has_digits = !digits.is_empty() && digits.bytes().all(|it| it.is_ascii_digit());
        (has_digits && !fraction.is_empty() && !unit.contains([',', '.'])).then_some(number)
    }

    fn whole_digits(&self) -> &str {
        self.whole.trim_start_matches(['+', '-'])
    }

    fn could_be_thousands(&self) -> bool {
        let digits = self.whole_digits();
        self.fraction.len() == 3 && digits.len() <= 3 && !digits.starts_with('0')
    }

    fn doubt(&self, decimal_mark: char) -> String {
        let Self { whole, mark, fraction, unit } = self;
        format!(
            "`{whole}{mark}{fraction}{unit}` is ambiguous; write `{whole}{fraction}{unit}` for \
             thousands, or `{whole}{decimal_mark}{fraction}0{unit}` for a fraction"
        )
    }
}
