// Part of `export.rs`. `heddle policy build` rewrites this file.

/// The author's `Policy`, read from a config with the defaults of `config.schema.json`.
struct Described(super::Policy);

impl<'de> serde::Deserialize<'de> for Described {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut config = Value::deserialize(deserializer)?;
        if let (Some(keys), Ok(Value::Object(defaults))) =
            (config.as_object_mut(), DEFAULTS.parse())
        {
            for (key, default) in defaults {
                keys.entry(key).or_insert(default);
            }
        }
        // The host prefers a refusal to its schema's verdict, which has the better words. It turns
        // to the schema after a fault, and a config that passes there and fails here is a bug.
        match heddle_sdk::config::parse(&config.to_string()) {
            Ok(policy) => Ok(Self(policy)),
            Err(cause) => panic!("the config does not fit the policy's type: {cause}"),
        }
    }
}

fn schema() -> Value {
    SCHEMA.parse().expect("the build has checked config.schema.json")
}
