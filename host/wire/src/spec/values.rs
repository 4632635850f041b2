//! The forms of value that serde has no type for.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;

use serde::de::value::MapAccessDeserializer;
use serde::de::{self, IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer, ser};
use serde_json::value::RawValue;
use utoipa::openapi::schema::{AnyOfBuilder, SchemaType};
use utoipa::openapi::{ObjectBuilder, Ref, RefOr, Schema, Type};
use utoipa::{PartialSchema, ToSchema};

/// A quantity as Kubernetes spells it, for the schemas' patterns.
const QUANTITY: &str = r"\+?[0-9.]+([eE][-+]?[0-9]+|[numkKMGTPE]i?)?";

/// Gives a type the schema of how it is written, where a derived one would show how it is held.
macro_rules! schema {
    ($name:ident, $schema:expr) => {
        impl ToSchema for $name {}

        impl PartialSchema for $name {
            fn schema() -> RefOr<Schema> {
                $schema.into()
            }
        }
    };
}

/// Declares a scalar that keeps its text. A deserializer can tell these apart by their names.
macro_rules! text_type {
    ($(#[$doc:meta])* $name:ident, $schema:expr) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        pub struct $name(pub String);

        impl From<String> for $name {
            fn from(text: String) -> Self {
                Self(text)
            }
        }

        impl From<&str> for $name {
            fn from(text: &str) -> Self {
                Self(text.into())
            }
        }

        schema!($name, $schema);
    };
}

fn scalar(types: &[Type]) -> ObjectBuilder {
    ObjectBuilder::new().schema_type(SchemaType::from_iter(types.iter().cloned()))
}

text_type!(
    /// Any text: `12.10` is not 12.1.
    Text,
    scalar(&[Type::String, Type::Number, Type::Boolean])
);

text_type!(
    /// Text that is safe to print on one line, such as an attribute's value.
    Line,
    // utoipa cannot derive a map of `Option`s, so null is allowed here.
    scalar(&[Type::String, Type::Number, Type::Boolean, Type::Null])
);

text_type!(
    /// Such as `500m`, `0.5` or `4Gi`.
    Quantity,
    scalar(&[Type::Number, Type::String]).pattern(Some(format!("^{QUANTITY}$")))
);

text_type!(
    /// Of a resource: a quantity, `true` or `false`.
    Amount,
    scalar(&[Type::Number, Type::String, Type::Boolean])
        .pattern(Some(format!("^({QUANTITY}|[Tt]rue|TRUE|[Ff]alse|FALSE)$")))
);

/// A length of time, such as `1h30m`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "Text", into = "Text")]
pub struct Duration(pub std::time::Duration);

schema!(
    Duration,
    Schema::AnyOf(
        AnyOfBuilder::new()
            .item(scalar(&[Type::String]).pattern(Some(r"^\s*([0-9.]+\s*[a-zµ]+\s*)+$")))
            .item(
                scalar(&[Type::Integer, Type::String])
                    .enum_values(Some([serde_json::json!(0), "0".into()]))
            )
            .build()
    )
);

impl TryFrom<Text> for Duration {
    type Error = heddle_units::Error;

    fn try_from(text: Text) -> Result<Self, Self::Error> {
        heddle_units::parse_duration(&text.0).map(Self)
    }
}

impl From<Duration> for Text {
    fn from(duration: Duration) -> Self {
        Self(heddle_units::format_duration(duration.0))
    }
}

impl From<Duration> for std::time::Duration {
    fn from(duration: Duration) -> Self {
        duration.0
    }
}

/// A duration, or `never`.
#[derive(Deserialize)]
#[serde(try_from = "Text")]
pub struct Wait(pub Option<std::time::Duration>);

schema!(
    Wait,
    Schema::AnyOf(
        AnyOfBuilder::new()
            .item(Duration::schema())
            .item(scalar(&[Type::String]).enum_values(Some(["never"])))
            .build()
    )
);

impl TryFrom<Text> for Wait {
    type Error = heddle_units::Error;

    fn try_from(text: Text) -> Result<Self, Self::Error> {
        match &*text.0 {
            "never" => Ok(Self(None)),
            text => Ok(Self(Some(heddle_units::parse_duration(text)?))),
        }
    }
}

/// A share, resources, or either by partition. Only the cluster's names tell a partition from a
/// resource, so the reader takes the value from its tree once it knows them.
#[derive(Deserialize)]
#[serde(transparent)]
pub struct Allowance(IgnoredAny);

schema!(
    Allowance,
    Schema::AnyOf(
        AnyOfBuilder::new()
            .item(Quantity::schema())
            .item(scalar(&[Type::String]).pattern(Some("[%wx]$")))
            .item(
                ObjectBuilder::new()
                    .additional_properties(Some(Ref::from_schema_name("Allowance")))
            )
            .build()
    )
);

/// Any value, as JSON text in which numbers keep their spelling.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct Json(pub String);

schema!(Json, ObjectBuilder::new().schema_type(SchemaType::AnyValue));

impl From<serde_json::Value> for Json {
    fn from(value: serde_json::Value) -> Self {
        Self(value.to_string())
    }
}

impl Serialize for Json {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let raw: &RawValue = serde_json::from_str(&self.0).map_err(ser::Error::custom)?;
        raw.serialize(serializer)
    }
}

/// A short form, or the map that it stands for. A field must name it by an alias, or utoipa would
/// copy the map's schema where it should refer to it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(untagged)]
pub enum TextOr<T> {
    Text(String),
    Map(T),
}

// A derived untagged enum would try each variant, and lose the error of the one that was meant.
impl<'de, T: Deserialize<'de>> Deserialize<'de> for TextOr<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(TextOrVisitor(PhantomData))
    }
}

struct TextOrVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for TextOrVisitor<T> {
    type Value = TextOr<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a single value or a map")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Self::Value, E> {
        Ok(TextOr::Text(text.into()))
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
        T::deserialize(MapAccessDeserializer::new(map)).map(TextOr::Map)
    }
}

impl<T: ToSchema> PartialSchema for TextOr<T> {
    fn schema() -> RefOr<Schema> {
        let forms = AnyOfBuilder::new().item(Text::schema()).item(Ref::from_schema_name(T::name()));
        Schema::AnyOf(forms.build()).into()
    }
}

impl<T: ToSchema> ToSchema for TextOr<T> {
    fn name() -> Cow<'static, str> {
        format!("TextOr{}", T::name()).into()
    }

    fn schemas(schemas: &mut Vec<(String, RefOr<Schema>)>) {
        schemas.push((T::name().into(), T::schema()));
        T::schemas(schemas);
    }
}
