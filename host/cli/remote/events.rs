//! `heddle events`.

use std::time::Duration;

use heddle_wire::api::query::EventSelection;
use serde_json::Value;

use super::Connection;
use super::print;
use crate::printer::{Printer, date};
use crate::{Failure, Format};

const RETRY: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Begin after the event with this id; 0 is the oldest that is kept. The default is now.
    #[arg(long, value_name = "ID", value_parser = clap::value_parser!(i64).range(0..))]
    after: Option<i64>,
    /// Only this job's.
    #[arg(long)]
    job: Option<String>,
    /// End at the present. Without --after, begin with the oldest.
    #[arg(long)]
    no_follow: bool,
    #[command(flatten)]
    connection: Connection,
}

/// Once it has begun, it goes on where it was after any break.
pub(super) fn run(arguments: &Arguments, out: &mut Printer<'_>) -> Result<(), Failure> {
    let client = arguments.connection.open()?;
    let follows = !arguments.no_follow;
    let mut selection = EventSelection {
        after: arguments.after.or((!follows).then_some(0)),
        job: arguments.job.clone(),
        follow: (!follows).then_some(false),
    };
    let mut has_begun = false;
    let mut last_trouble = None;
    loop {
        let asked_after = selection.after;
        let mut interruption = None;
        match client.request("GET", &["events"]).params(&selection).events() {
            Ok(stream) => {
                has_begun = true;
                last_trouble = None;
                for item in stream {
                    let Ok((id, event)) = item else {
                        interruption = item.err();
                        break;
                    };
                    selection.after = Some(id);
                    if let Some(event) = event {
                        print_event(&event, out)?;
                    }
                }
            }
            Err(error) if follows && has_begun && error.is_passing() => {
                let trouble = format!("{error}; trying again");
                if last_trouble.replace(trouble.clone()).as_ref() != Some(&trouble) {
                    print::warn(trouble);
                }
            }
            Err(error) => return Err(error.into()),
        }
        match interruption {
            _ if follows => std::thread::sleep(RETRY),
            None => return Ok(()),
            Some(error) if selection.after == asked_after => return Err(error.into()),
            // Asked for the rest, the server sends it or says why it cannot.
            Some(_) => {}
        }
    }
}

/// It prints whatever keys the event has, so it knows those of a newer server too.
fn print_event(event: &Value, out: &mut Printer<'_>) -> Result<(), Failure> {
    if out.format == Format::Json {
        writeln!(out.out, "{event}")?;
        return Ok(out.out.flush()?);
    }
    let mut parts = Vec::new();
    for (key, value) in event.as_object().into_iter().flatten() {
        parts.push(match (key.as_str(), value.as_f64()) {
            ("id" | "event", _) => words(value),
            ("at", Some(seconds)) => date(seconds),
            ("due", Some(seconds)) => format!("due={}", date(seconds)),
            _ => format!("{key}={}", words(value)),
        });
    }
    out.line(parts.join(" "))?;
    Ok(out.out.flush()?)
}

fn words(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => Vec::from_iter(items.iter().map(words)).join(","),
        Value::Object(map) => {
            Vec::from_iter(map.iter().map(|(key, it)| format!("{key}={}", words(it)))).join(" ")
        }
        _ => value.to_string(),
    }
}
