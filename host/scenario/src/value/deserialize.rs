//! The tree as a serde `Deserializer`, which reads the types of [`heddle_wire::spec`].
//!
//! A scalar is only text, and the type that asks for it decides what it means. An error gets the
//! place of the innermost value that it passes on its way out.

use std::fmt::Display;
use std::marker::PhantomData;
use std::slice;

use serde::de::{
    self, DeserializeOwned, DeserializeSeed, Expected, IntoDeserializer, MapAccess, SeqAccess,
    Visitor,
};
use serde::{Deserializer, forward_to_deserialize_any};

use super::{Kind, Result, Value, propose};
use crate::Diagnostic;
use crate::format::json::to_json;

const UNSIGNED: &str = "a whole number that is not negative";

impl Value {
    pub(crate) fn read<T: DeserializeOwned>(&self) -> Result<T> {
        self.read_with(PhantomData)
    }

    fn read_with<'de, S: DeserializeSeed<'de>>(&self, seed: S) -> Result<S::Value> {
        seed.deserialize(self).map_err(|mut error| {
            if error.excerpt.is_none() {
                error.excerpt = self.error("").excerpt;
            }
            error
        })
    }
}

impl de::Error for Diagnostic {
    fn custom<T: Display>(message: T) -> Self {
        Self::new(message)
    }

    fn unknown_field(key: &str, known: &[&str]) -> Self {
        Self::new(format!("unknown key `{key}`{}", propose(key, known.iter().copied())))
    }

    fn unknown_variant(word: &str, known: &[&str]) -> Self {
        Self::new(format!("unknown value `{word}`{}", propose(word, known.iter().copied())))
    }

    fn missing_field(key: &str) -> Self {
        Self::new(format!("`{key}` is missing"))
    }
}

impl<'de> Deserializer<'de> for &Value {
    type Error = Diagnostic;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match &self.kind {
            Kind::Text { text, .. } => visitor.visit_str(text),
            Kind::Map(_) => self.deserialize_map(visitor),
            _ => Err(self.expected(&visitor as &dyn Expected)),
        }
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_bool(self.as_bool().ok_or_else(|| self.expected("true or false"))?)
    }

    fn deserialize_i32<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_i32(self.integer("a whole number")?)
    }

    fn deserialize_u32<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_u32(self.integer(UNSIGNED)?)
    }

    fn deserialize_u64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_u64(self.integer(UNSIGNED)?)
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_string(self.name()?)
    }

    fn deserialize_identifier<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_str(self.text()?)
    }

    /// Each newtype of the model is text that need not be a name.
    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value> {
        let text = match name {
            "Json" => to_json(self),
            "Line" => self.line_of_text()?,
            _ => self.text()?.to_owned(),
        };
        visitor.visit_newtype_struct(text.into_deserializer())
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        if self.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_seq(Items(self.items().iter()))
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.deserialize_struct("", &[], visitor)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        visitor.visit_map(Entries { rest: self.entries()?.iter(), fields, value: self })
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        visitor.visit_enum(self.text()?.into_deserializer())
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_unit()
    }

    forward_to_deserialize_any! {
        i8 i16 i64 u8 u16 f32 f64 char str bytes byte_buf unit unit_struct tuple tuple_struct
    }
}

struct Items<'a>(slice::Iter<'a, Value>);

impl<'de> SeqAccess<'de> for Items<'_> {
    type Error = Diagnostic;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        self.0.next().map(|item| item.read_with(seed)).transpose()
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.0.len())
    }
}

struct Entries<'a> {
    rest: slice::Iter<'a, (Value, Value)>,
    /// A struct's keys, each of which is absent if it is null.
    fields: &'static [&'static str],
    /// Of the key that was read last.
    value: &'a Value,
}

impl<'de> MapAccess<'de> for Entries<'_> {
    type Error = Diagnostic;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        for (key, value) in &mut self.rest {
            if !(value.is_null() && self.fields.contains(&key.text()?)) {
                self.value = value;
                return key.read_with(seed).map(Some);
            }
        }
        Ok(None)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value> {
        self.value.read_with(seed)
    }
}
