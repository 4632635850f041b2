//! Hadoop's configuration files, and which of their keys have been asked for.

use std::cell::Cell;

use heddle_scenario::Diagnostic;
use indexmap::IndexMap;
use quick_xml::escape::resolve_predefined_entity;
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

use crate::{File, Result};

/// Hadoop's own limit on the variables in one value.
const MAX_SUBSTITUTIONS: usize = 20;
const MAX_VALUE: usize = 1 << 20;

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

/// An error at some bytes of a file, which end with their line.
pub(crate) fn at(
    (path, text): File<'_>,
    offset: usize,
    length: usize,
    message: impl std::fmt::Display,
) -> Diagnostic {
    let start = text.floor_char_boundary(offset);
    Diagnostic::new(message).within(path, 1, text, start..text.floor_char_boundary(start + length))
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
        let mut reader = Reader::from_str(file.1);
        reader.config_mut().expand_empty_elements = true;
        let (mut depth, mut has_root, mut draft, mut text) =
            (0_usize, false, None::<Draft>, String::new());
        loop {
            let offset = reader.buffer_position() as usize;
            let refuse = |cause: &dyn std::fmt::Display| at(file, offset, 0, cause);
            let event = reader.read_event().map_err(|it| {
                at(file, reader.error_position() as usize, 0, format!("bad XML: {it}"))
            })?;
            match event {
                Event::Start(tag) => {
                    match (tag.local_name().as_ref(), &mut draft) {
                        ("configuration", _) => has_root = true,
                        _ if depth == 0 => {
                            return Err(refuse(&"the outermost element must be <configuration>"));
                        }
                        ("include", _) => {
                            return Err(refuse(
                                &"an include is not followed; remove it, and give its file as another argument",
                            ));
                        }
                        ("property", _) => {
                            draft = Some(Draft {
                                fields: attributes(&tag).map_err(|it| refuse(&it))?,
                                offset,
                            })
                        }
                        ("name", Some(draft)) => {
                            let rest = &file.1[reader.buffer_position() as usize..];
                            draft.offset = file.1.len() - rest.trim_start().len();
                        }
                        _ => {}
                    }
                    (depth, text) = (depth + 1, String::new());
                }
                Event::End(tag) => {
                    depth -= 1;
                    match (tag.local_name().as_ref(), &mut draft) {
                        ("property", _) => {
                            draft.take().into_iter().for_each(|it| self.add(file, it))
                        }
                        // Hadoop takes an empty element for one that is not there.
                        (name, Some(draft)) if !text.is_empty() => {
                            _ = draft.fields.insert(name.into(), std::mem::take(&mut text))
                        }
                        _ => {}
                    }
                }
                Event::Text(part) => text += &part.xml10_content(),
                Event::CData(part) => text += &part.xml10_content(),
                Event::GeneralRef(name) => {
                    match name.resolve_char_ref().map_err(|it| refuse(&it))? {
                        Some(character) => text.push(character),
                        None => {
                            let own = || {
                                refuse(&format!(
                                    "the entity `&{};` is not expanded; write out its text",
                                    &*name
                                ))
                            };
                            text += resolve_predefined_entity(&name).ok_or_else(own)?;
                        }
                    }
                }
                Event::Eof if depth > 0 => {
                    return Err(refuse(&"bad XML: the file ends within an element"));
                }
                Event::Eof if !has_root => {
                    return Err(at(file, 0, 0, "there is no <configuration> in it"));
                }
                Event::Eof => return Ok(()),
                _ => {}
            }
        }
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

    /// A warning for each key that nothing has asked for, with the reason that `why` gives.
    pub(crate) fn left_out(
        &self,
        why: impl Fn(&str) -> &'static str,
    ) -> impl Iterator<Item = Diagnostic> {
        let unused = self.properties.iter().filter(|(_, it)| !it.is_used.get());
        unused.map(move |(key, it)| {
            Diagnostic::new(format!("{key}={:.60} is left out: {}", it.value.trim(), why(key)))
        })
    }
}

fn attributes(tag: &BytesStart<'_>) -> quick_xml::Result<IndexMap<String, String>> {
    let read = tag.attributes().map(|attribute| {
        let attribute = attribute?;
        Ok((
            attribute.key.local_name().as_ref().into(),
            attribute.normalized_value(XmlVersion::Implicit1_0)?.into(),
        ))
    });
    read.collect()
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

/// The name of the encoding that a file's XML declaration gives.
pub fn declared_encoding(bytes: &[u8]) -> Option<String> {
    let head = String::from_utf8_lossy(&bytes[..bytes.len().min(200)]);
    let Ok(Event::Decl(declaration)) = Reader::from_str(&head).read_event() else { return None };
    Some(declaration.encoding()?.ok()?.into())
}
