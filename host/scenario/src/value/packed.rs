//! The rows of `nodes` and `jobs` in a flat form, since a million of them take gigabytes as trees.

use std::slice;
use std::sync::Arc;

use super::{Kind, Map, Value};
use crate::format::Source;

/// A map and all that is in it, places included.
pub(crate) struct Packed {
    /// A list or a map comes before what it holds, and a key before its value.
    tokens: Box<[Token]>,
    /// The text of every scalar, end to end.
    text: Box<str>,
}

#[derive(Clone, Copy)]
struct Token {
    kind: TokenKind,
    line: u32,
    column: u32,
}

#[derive(Clone, Copy)]
enum TokenKind {
    Null,
    Text { bytes: u32, is_quoted: bool },
    List { items: u32 },
    Map { entries: u32 },
}

impl Value {
    /// A map in its flat form, which can be blamed but not read. Any other value stays as it is.
    /// All of the map must come from one file.
    pub(crate) fn packed(&self) -> Self {
        let Kind::Map(_) = self.kind else { return self.clone() };
        // This is room for a usual row, which then needs no growing.
        let mut packer =
            Packer { tokens: Vec::with_capacity(32), text: String::with_capacity(128) };
        packer.add(self);
        let packed = Packed { tokens: packer.tokens[..].into(), text: packer.text[..].into() };
        self.with_kind(Kind::Packed(packed.into()))
    }

    /// Undoes [`Self::packed`].
    pub(crate) fn unpacked(&self) -> Self {
        let Kind::Packed(packed) = &self.kind else { return self.clone() };
        Unpacker { source: &self.source, tokens: packed.tokens.iter(), text: &packed.text }.value()
    }
}

struct Packer {
    tokens: Vec<Token>,
    text: String,
}

impl Packer {
    fn add(&mut self, value: &Value) {
        let token = |kind| Token { kind, line: value.line, column: value.column };
        match &value.kind {
            Kind::Null => self.tokens.push(token(TokenKind::Null)),
            Kind::Text { text, is_quoted } => {
                let kind = TokenKind::Text { bytes: text.len() as u32, is_quoted: *is_quoted };
                self.tokens.push(token(kind));
                self.text.push_str(text);
            }
            Kind::List(items) => {
                self.tokens.push(token(TokenKind::List { items: items.len() as u32 }));
                for item in items.iter() {
                    self.add(item);
                }
            }
            Kind::Map(map) => {
                self.tokens.push(token(TokenKind::Map { entries: map.entries().len() as u32 }));
                for (key, value) in map.entries() {
                    self.add(key);
                    self.add(value);
                }
            }
            Kind::Packed(_) => self.add(&value.unpacked()),
        }
    }
}

/// What is left to unpack.
struct Unpacker<'a> {
    source: &'a Arc<Source>,
    tokens: slice::Iter<'a, Token>,
    text: &'a str,
}

impl Unpacker<'_> {
    fn value(&mut self) -> Value {
        let token = *self.tokens.next().expect("a list or a map is packed whole");
        let kind = match token.kind {
            TokenKind::Null => Kind::Null,
            TokenKind::Text { bytes, is_quoted } => {
                let (text, rest) = self.text.split_at(bytes as usize);
                self.text = rest;
                Kind::Text { text: text.into(), is_quoted }
            }
            TokenKind::List { items } => {
                Kind::List(Arc::new((0..items).map(|_| self.value()).collect()))
            }
            TokenKind::Map { entries } => {
                let mut map = Map::with_capacity(entries as usize);
                for _ in 0..entries {
                    let key = self.value();
                    map.push(key, self.value());
                }
                Kind::Map(map.into())
            }
        };
        Value { kind, source: self.source.clone(), line: token.line, column: token.column }
    }
}
