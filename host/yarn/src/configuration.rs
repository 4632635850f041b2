//! Hadoop's configuration files, and which of their keys have been asked for.

use std::cell::Cell;

use heddle_scenario::Diagnostic;
use indexmap::IndexMap;

use crate::json::{Json, documents};
use crate::xml::{Step, at, walk};
use crate::{File, Result};

/// Hadoop's own limit on the variables in one value.
const MAX_SUBSTITUTIONS: usize = 20;
const MAX_VALUE: usize = 1 << 20;

/// The starts of keys that bear on scheduling, and that go with the old scheduler. The ResourceManager
/// goes on reading the others, such as the least and the largest size of a container.
const OF_ANY_SCHEDULER: [&str; 4] = [
    "yarn.resourcemanager.monitor.capacity.",
    "yarn.resourcemanager.reservation-system.enable",
    "yarn.resourcemanager.scheduler.monitor.enable",
    "yarn.scheduler.queue-placement-rules",
];

pub(crate) struct Configuration<'a> {
    properties: IndexMap<String, Property<'a>>,
    /// On values that a `final` one has overruled.
    pub(crate) warnings: Vec<Diagnostic>,
}

struct Property<'a> {
    value: String,
    is_final: bool,
    file: File<'a>,
    /// Of its name in the file.
    offset: usize,
    is_used: Cell<bool>,
}

/// A key that is there, with its variables filled in.
pub(crate) struct Setting<'a> {
    pub(crate) key: &'a str,
    pub(crate) value: String,
    property: &'a Property<'a>,
}

impl Property<'_> {
    fn error(&self, key: &str, cause: impl std::fmt::Display) -> Diagnostic {
        at(self.file, self.offset, key.len(), format!("{key}: {cause}"))
    }
}

impl Setting<'_> {
    pub(crate) fn error(&self, cause: impl std::fmt::Display) -> Diagnostic {
        self.property.error(self.key, cause)
    }

    /// As Java reads one.
    pub(crate) fn float(&self) -> Result<f64> {
        float(&self.value)
            .ok_or_else(|| self.error(format!("`{}` is not a number", self.value.trim())))
    }

    pub(crate) fn integer(&self) -> Result<i64> {
        self.value
            .trim()
            .parse()
            .map_err(|_| self.error(format!("`{}` is not a whole number", self.value.trim())))
    }

    pub(crate) fn list(&self) -> Vec<&str> {
        self.value.split(',').map(str::trim).filter(|it| !it.is_empty()).collect()
    }

    /// Has it listed among the keys that are left out after all.
    pub(crate) fn leave_out(&self) {
        self.property.is_used.set(false);
    }
}

pub(crate) fn float(text: &str) -> Option<f64> {
    let text = text.trim();
    text.strip_suffix(['f', 'F', 'd', 'D'])
        .unwrap_or(text)
        .parse()
        .ok()
        .filter(|it: &f64| it.is_finite())
}

/// A `<property>` that is being read.
#[derive(Default)]
struct Draft {
    fields: IndexMap<String, String>,
    offset: usize,
}

impl<'a> Configuration<'a> {
    /// A later key replaces an earlier one, unless that is final.
    pub(crate) fn read(files: &[File<'a>]) -> Result<Self> {
        let mut configuration = Self { properties: IndexMap::new(), warnings: Vec::new() };
        files.iter().try_for_each(|file| configuration.read_file(*file)).map(|()| configuration)
    }

    fn read_file(&mut self, file: File<'a>) -> Result<()> {
        if file.1.trim_start().starts_with('{') {
            return self.read_reply(file);
        }
        let mut has_root = false;
        let mut draft = None::<Draft>;
        walk(file, |step| {
            match step {
                Step::Open { name: "configuration", .. } => has_root = true,
                Step::Open { depth: 0, .. } => {
                    return Err("the outermost element must be <configuration>".into());
                }
                Step::Open { name: "property", attributes, offset, .. } => {
                    draft = Some(Draft { fields: attributes, offset });
                }
                Step::Open { name: "name", content, .. } => {
                    draft.iter_mut().for_each(|draft| draft.offset = content);
                }
                Step::Close { name: "property", .. } => {
                    draft.take().into_iter().for_each(|draft| self.add(file, draft));
                }
                // Hadoop takes an empty element for one that is not there.
                Step::Close { name, text } if !text.is_empty() => {
                    if let Some(draft) = &mut draft {
                        draft.fields.insert(name.into(), text);
                    }
                }
                Step::Open { .. } | Step::Close { .. } => {}
            }
            Ok(())
        })?;
        if has_root { Ok(()) } else { Err(at(file, 0, 0, "there is no <configuration> in it")) }
    }

    /// The JSON of the ResourceManager's `/ws/v1/cluster/scheduler-conf`, or of any daemon's `/conf`.
    fn read_reply(&mut self, file: File<'a>) -> Result<()> {
        let mut offset = 0;
        for document in &documents(file)? {
            let reply = Json::new(document);
            let lists = [&["property"][..], &["configuration", "property"], &["properties"]];
            let properties = Vec::from_iter(lists.into_iter().flat_map(|keys| reply.items(keys)));
            if properties.is_empty() {
                return Err(reply.error(
                    "it has no `property`, as the reply of /ws/v1/cluster/scheduler-conf has",
                ));
            }
            for property in properties {
                let name =
                    property.get("key").map_or_else(|| property.required("name"), Ok)?.text()?;
                let Some(value) = property.get("value") else { continue };
                // A value may have several lines.
                let value =
                    value.value.as_str().map_or_else(|| value.text(), |text| Ok(text.into()))?;
                // The names come in the order of the text. One with an escape is not found, nor is any after it.
                let found = file.1[offset..].find(&format!("\"{name}\""));
                offset = found.map_or(file.1.len(), |start| offset + start + 1);
                if !value.is_empty() {
                    let fields = [("name".into(), name), ("value".into(), value)].into();
                    self.add(file, Draft { fields, offset });
                }
            }
        }
        Ok(())
    }

    fn add(&mut self, file: File<'a>, Draft { mut fields, offset }: Draft) {
        let (Some(key), Some(value)) = (fields.swap_remove("name"), fields.swap_remove("value"))
        else {
            return;
        };
        let is_final = fields.get("final").is_some_and(|it| it == "true");
        let (key, property) =
            (key.trim(), Property { value, is_final, file, offset, is_used: false.into() });
        match self.properties.get(key) {
            Some(old) if old.is_final && old.value == property.value => {}
            Some(old) if old.is_final => self
                .warnings
                .push(property.error(key, "this is ignored, since an earlier value is final")),
            _ => _ = self.properties.insert(key.into(), property),
        }
    }

    pub(crate) fn get(&'a self, key: &str) -> Result<Option<Setting<'a>>> {
        let Some((key, property)) = self.properties.get_key_value(key) else { return Ok(None) };
        property.is_used.set(true);
        let value =
            self.substitute(property.value.clone()).map_err(|cause| property.error(key, cause))?;
        Ok(Some(Setting { key, value, property }))
    }

    /// Hadoop takes any other word for the default, and it is then listed as left out.
    pub(crate) fn flag(&'a self, key: &str) -> Result<Option<bool>> {
        let Some(setting) = self.get(key)? else { return Ok(None) };
        Ok(setting
            .value
            .trim()
            .to_ascii_lowercase()
            .parse()
            .inspect_err(|_| setting.leave_out())
            .ok())
    }

    /// The ResourceManager's environment and its system properties are not known here.
    fn substitute(&self, mut value: String) -> Result<String, String> {
        for _ in 0..=MAX_SUBSTITUTIONS {
            let Some((start, name)) = innermost_variable(&value) else { return Ok(value) };
            let own = self
                .properties
                .get(name)
                .inspect(|it| it.is_used.set(true))
                .map(|it| it.value.as_str());
            let fallback = name.strip_prefix("env.").and_then(|it| Some(it.split_once('-')?.1));
            let text = own.or(fallback).ok_or_else(|| {
                format!("`${{{name}}}` is in none of the files; give one that defines it")
            })?;
            value = [&value[..start], text, &value[start + name.len() + 3..]].concat();
            if value.len() > MAX_VALUE {
                return Err(format!(
                    "its variables make it longer than the limit of {} MiB",
                    MAX_VALUE >> 20
                ));
            }
        }
        Err(format!(
            "it needs more than the limit of {MAX_SUBSTITUTIONS} substitutions, or its variables form a circle"
        ))
    }

    pub(crate) fn keys(&self) -> impl Iterator<Item = &str> {
        self.properties.keys().map(String::as_str)
    }

    /// A warning for each key of a scheduler that nothing has asked for, with the reason that `why` gives.
    /// `own` is the prefix of that scheduler's keys.
    pub(crate) fn left_out(
        &self,
        own: &str,
        why: impl Fn(&str) -> &'static str,
    ) -> impl Iterator<Item = Diagnostic> {
        // A key with `.root.` is meant for a queue, however its start is misspelt.
        let is_listed = move |key: &str| {
            key.starts_with(own)
                || key.contains(".root.")
                || OF_ANY_SCHEDULER.iter().any(|it| key.starts_with(it))
        };
        let unused =
            self.properties.iter().filter(move |(key, it)| !it.is_used.get() && is_listed(key));
        unused.map(move |(key, it)| {
            Diagnostic::new(format!("{key}={:.60} is left out: {}", it.value.trim(), why(key)))
        })
    }
}

/// Where the first `${NAME}` begins whose name has no other in it.
fn innermost_variable(value: &str) -> Option<(usize, &str)> {
    value.match_indices("${").find_map(|(start, _)| {
        let rest = &value[start + 2..];
        let end =
            rest.find(['}', '$', ' ']).filter(|end| *end > 0 && rest[*end..].starts_with('}'))?;
        Some((start, &rest[..end]))
    })
}
