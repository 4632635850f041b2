//! The one place where bytes become text.

use std::borrow::Cow;
use std::io::Read;

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;

/// Bytes that are not text in the encoding that they claim.
#[derive(Debug, thiserror::Error)]
#[error(
    "line {line} is not text in {encoding}, or in UTF-16 with a byte order mark; save it as UTF-8"
)]
pub struct NotText {
    line: usize,
    encoding: &'static str,
}

/// Reads UTF-8, or UTF-16 if a byte order mark says so. The mark is dropped.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, NotText> {
    decode_declared(bytes, None)
}

/// The same for a format that may name its encoding, as XML does. A byte order mark overrules the name.
pub fn decode_declared<'a>(bytes: &'a [u8], name: Option<&str>) -> Result<Cow<'a, str>, NotText> {
    let declared = name.and_then(|name| Encoding::for_label(name.as_bytes()));
    let (text, encoding, is_malformed) =
        declared.map_or(UTF_8, Encoding::output_encoding).decode(bytes);
    // UTF-16 without a mark is valid UTF-8, in which every other character is NUL.
    let flaw =
        if is_malformed { text.find(['\0', char::REPLACEMENT_CHARACTER]) } else { text.find('\0') };
    match flaw {
        Some(at) => {
            Err(NotText { line: text[..at].matches('\n').count() + 1, encoding: encoding.name() })
        }
        None => Ok(text),
    }
}

/// For text of which only some lines matter, such as a script's output or the notes around a PEM block.
pub fn decode_lossy(bytes: &[u8]) -> Cow<'_, str> {
    UTF_8.decode(bytes).0
}

/// For a stream that may be too large to hold: UTF-16 with a byte order mark comes out as UTF-8, and
/// all else as it is. The caller passes each line to [`decode`], which checks it.
pub fn as_utf_8(bytes: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_byte_order_mark_chooses_the_encoding_and_is_dropped() {
        for bytes in
            [&b"\xc3\xa9"[..], b"\xef\xbb\xbf\xc3\xa9", b"\xff\xfe\xe9\0", b"\xfe\xff\0\xe9"]
        {
            assert_eq!(decode(bytes).unwrap(), "é");
            assert_eq!(std::io::read_to_string(as_utf_8(bytes)).unwrap(), "é");
        }
        assert_eq!(decode_declared(b"\xe9", Some("ISO-8859-1")).unwrap(), "é");
    }

    #[test]
    fn other_bytes_are_refused_with_their_line() {
        for bytes in [&b"a\n\xe9"[..], b"a\nb\0c\0"] {
            assert!(
                decode(bytes).unwrap_err().to_string().starts_with("line 2 is not text in UTF-8")
            );
        }
    }
}
