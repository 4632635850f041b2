//! Test results as JUnit XML.

use std::io::{self, Write};

use heddle_scenario::printable;
use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};

use crate::Outcome;

/// XML cannot hold control characters or the two non-characters, even escaped.
fn text(raw: &str) -> String {
    printable(raw).replace(['\u{FFFE}', '\u{FFFF}'], "\u{FFFD}")
}

fn totals(name: &str, outcomes: &[Outcome]) -> [(&'static str, String); 4] {
    [
        ("name", text(name)),
        ("tests", outcomes.len().to_string()),
        ("failures", outcomes.iter().filter(|it| !it.failures.is_empty()).count().to_string()),
        ("time", format!("{:.3}", outcomes.iter().map(|it| it.time.as_secs_f64()).sum::<f64>())),
    ]
}

/// Writes one suite for each group of outcomes.
pub fn junit(name: &str, outcomes: &[Outcome], out: impl Write) -> io::Result<()> {
    let mut writer = Writer::new_with_indent(out, ' ', 2);
    writer.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
    element(&mut writer, "testsuites", &totals(name, outcomes), |writer| {
        for group in outcomes.chunk_by(|a, b| a.group == b.group) {
            element(writer, "testsuite", &totals(&group[0].group, group), |writer| {
                group.iter().try_for_each(|outcome| case(writer, outcome))
            })?;
        }
        Ok(())
    })?;
    writeln!(writer.into_inner())
}

fn case<W: Write>(writer: &mut Writer<W>, outcome: &Outcome) -> io::Result<()> {
    let time = format!("{:.3}", outcome.time.as_secs_f64());
    let attributes =
        [("name", text(&outcome.name)), ("classname", text(&outcome.group)), ("time", time)];
    element(writer, "testcase", &attributes, |writer| {
        let Some(first) = outcome.failures.first() else { return Ok(()) };
        let details = Vec::from_iter(outcome.details().iter().map(|line| text(line))).join("\n");
        let failure = writer.create_element("failure").with_attribute(("message", &*text(first)));
        failure.write_text_content(BytesText::new(&details)).map(drop)
    })
}

fn element<W: Write>(
    writer: &mut Writer<W>,
    name: &str,
    attributes: &[(&str, String)],
    content: impl FnOnce(&mut Writer<W>) -> io::Result<()>,
) -> io::Result<()> {
    let attributes = attributes.iter().map(|(key, value)| (*key, value.as_str()));
    writer.create_element(name).with_attributes(attributes).write_inner_content(content).map(drop)
}
