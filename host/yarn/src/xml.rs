//! XML as Hadoop reads it, but without includes or entities of the file's own.

use heddle_scenario::Diagnostic;
use indexmap::IndexMap;
use quick_xml::escape::resolve_predefined_entity;
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

use crate::{File, Result};

pub(crate) enum Step<'a> {
    /// `offset` is that of the tag, and `content` that of the first thing in it which is no blank.
    Open {
        name: &'a str,
        attributes: IndexMap<String, String>,
        depth: usize,
        offset: usize,
        content: usize,
    },
    /// `text` is what has come since the last tag.
    Close { name: &'a str, text: String },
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

/// Shows `visit` each tag. Its error is a cause, which gets the tag's place.
pub(crate) fn walk(
    file: File<'_>,
    mut visit: impl FnMut(Step<'_>) -> Result<(), String>,
) -> Result<()> {
    let mut reader = Reader::from_str(file.1);
    reader.config_mut().expand_empty_elements = true;
    let mut depth = 0_usize;
    let mut text = String::new();
    loop {
        let offset = reader.buffer_position() as usize;
        let refuse = |cause: &dyn std::fmt::Display| at(file, offset, 0, cause);
        let event = reader.read_event().map_err(|it| {
            at(file, reader.error_position() as usize, 0, format!("bad XML: {it}"))
        })?;
        match event {
            Event::Start(tag) => {
                let name = tag.local_name();
                if depth > 0 && name.as_ref() == "include" {
                    return Err(refuse(
                        &"an include is not followed; remove it, and give its file as another argument",
                    ));
                }
                let attributes = attributes(&tag).map_err(|it| refuse(&it))?;
                let content =
                    file.1.len() - file.1[reader.buffer_position() as usize..].trim_start().len();
                visit(Step::Open { name: name.as_ref(), attributes, depth, offset, content })
                    .map_err(|cause| refuse(&cause))?;
                depth += 1;
                text.clear();
            }
            Event::End(tag) => {
                depth -= 1;
                let text = std::mem::take(&mut text);
                visit(Step::Close { name: tag.local_name().as_ref(), text })
                    .map_err(|it| refuse(&it))?;
            }
            Event::Text(part) => text += &part.xml10_content(),
            Event::CData(part) => text += &part.xml10_content(),
            Event::GeneralRef(name) => match name.resolve_char_ref().map_err(|it| refuse(&it))? {
                Some(character) => text.push(character),
                None => {
                    let own =
                        format!("the entity `&{};` is not expanded; write out its text", &*name);
                    text += resolve_predefined_entity(&name).ok_or_else(|| refuse(&own))?;
                }
            },
            Event::Eof if depth > 0 => {
                return Err(refuse(&"bad XML: the file ends within an element"));
            }
            Event::Eof => return Ok(()),
            _ => {}
        }
    }
}

/// The name of a file's outermost element, if it is XML that far.
pub(crate) fn outermost(text: &str) -> Option<String> {
    let mut reader = Reader::from_str(text);
    loop {
        match reader.read_event().ok()? {
            Event::Start(tag) | Event::Empty(tag) => return Some(tag.local_name().as_ref().into()),
            Event::Eof => return None,
            _ => {}
        }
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

/// The name of the encoding that a file's XML declaration gives.
pub fn declared_encoding(bytes: &[u8]) -> Option<String> {
    let head = String::from_utf8_lossy(&bytes[..bytes.len().min(200)]);
    let Ok(Event::Decl(declaration)) = Reader::from_str(&head).read_event() else { return None };
    Some(declaration.encoding()?.ok()?.into())
}
