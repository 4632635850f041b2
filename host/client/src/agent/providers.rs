//! The operator's scripts, whose output becomes labels.

use std::path::Path;
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use super::{Agent, Labels, Trouble, command};
use crate::Error;

const MAX_VALUE: usize = 1024;

/// What a NodeManager puts before the name of each attribute that its script prints.
const YARN_PREFIX: &str = "nm.yarn.io/";

/// A provider's last good output, and when it gave that.
type Latest = Arc<Mutex<Option<(Labels, Instant)>>>;

pub(super) struct Providers {
    latest: Vec<Latest>,
    expire_after: Duration,
}

impl Providers {
    /// Returns after each has run once, so that the node never shows without their labels.
    pub(super) fn start(
        Agent { providers, provide_every: every, expire_after, .. }: &Agent,
    ) -> Result<Self, Error> {
        if !providers.is_empty() && (every.is_zero() || *expire_after < *every * 2) {
            return Err(Error::Local(
                "providers need some time between runs, and twice that before their values expire"
                    .into(),
            ));
        }
        let start = |path: &std::path::PathBuf| {
            let path = path
                .canonicalize()
                .map_err(|it| Error::Local(format!("cannot run {}: {it}", path.display())))?;
            let (latest, every, mut trouble) = (Latest::default(), *every, Trouble::default());
            let own = latest.clone();
            let mut refresh = move || {
                let outcome = run(&path, every).map(|labels| {
                    *own.lock().expect("no holder panics") = Some((labels, Instant::now()))
                });
                trouble.note(&format!("the provider {}", path.display()), outcome.err());
            };
            refresh();
            thread::spawn(move || {
                loop {
                    thread::sleep(every);
                    refresh();
                }
            });
            Ok(latest)
        };
        Ok(Self {
            latest: providers.iter().map(start).collect::<Result<_, Error>>()?,
            expire_after: *expire_after,
        })
    }

    pub(super) fn labels(&self) -> Labels {
        let each = self.latest.iter().filter_map(|it| it.lock().expect("no holder panics").clone());
        each.filter(|(_, at)| at.elapsed() < self.expire_after)
            .flat_map(|(labels, _)| labels)
            .collect()
    }
}

fn run(path: &Path, limit: Duration) -> Result<Labels, String> {
    parse(&command::output(&mut Command::new(path), limit).map_err(|it| it.to_string())?)
}

fn is_key(text: &str) -> bool {
    !text.is_empty()
        && text.len() <= MAX_VALUE
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "._/-".contains(c))
}

/// As in YARN, other lines are ignored, and one bad line voids the run.
fn parse(output: &str) -> Result<Labels, String> {
    let mut labels = Labels::new();
    for (line, number) in output.lines().map(str::trim).zip(1..) {
        let refuse = |cause: &str| format!("line {number} {cause}: {:?}", format!("{line:.100}"));
        let yarn_attribute = line.strip_prefix("NODE_ATTRIBUTE:");
        let (key, value) = if let Some(rest) = yarn_attribute {
            match Vec::from_iter(rest.split(',').map(str::trim))[..] {
                [key, "STRING", value] if is_key(key) => (key, value),
                _ => return Err(refuse("is not NODE_ATTRIBUTE:name,STRING,value")),
            }
        } else if let Some(partition) = line.strip_prefix("NODE_PARTITION:") {
            ("partition", partition.trim())
        } else if let Some((key, value)) =
            line.split_once('=').filter(|(key, _)| is_key(key.trim_end()))
        {
            (key.trim_end(), value.trim_start())
        } else {
            continue;
        };
        if key == "node" || key.starts_with("trust.") {
            return Err(refuse("sets what only the scheduler can"));
        }
        if value.len() > MAX_VALUE || value.contains(char::is_control) {
            return Err(refuse("has a value that is too long, or has a control character"));
        }
        if value.contains(char::REPLACEMENT_CHARACTER) {
            return Err(refuse("has a value that is not UTF-8"));
        }
        set(&mut labels, key.into(), value);
        // Placement specs and `import yarn-nodes` know the attribute by the name that YARN gives it.
        if yarn_attribute.is_some() && !key.contains('/') {
            set(&mut labels, format!("{YARN_PREFIX}{key}"), value);
        }
    }
    Ok(labels)
}

/// An empty value removes the label.
fn set(labels: &mut Labels, key: String, value: &str) {
    match value {
        "" => labels.remove(&key),
        _ => labels.insert(key, value.into()),
    };
}

#[cfg(test)]
mod tests {
    use super::parse;

    #[test]
    fn each_form_is_read_and_other_lines_are_not() {
        let output = "ssd = true\r\nchecking a=b\n NODE_PARTITION:old\nNODE_PARTITION: accel\nNODE_ATTRIBUTE:jdk,STRING,17.0\nNODE_ATTRIBUTE:a.b/c,STRING,1\n";
        let labels = Vec::from_iter(
            parse(output).unwrap().into_iter().map(|(key, value)| format!("{key}={value}")),
        );
        assert_eq!(
            labels,
            ["a.b/c=1", "jdk=17.0", "nm.yarn.io/jdk=17.0", "partition=accel", "ssd=true"]
        );
    }

    #[test]
    fn one_bad_line_voids_the_run() {
        for line in [
            "NODE_ATTRIBUTE:a,INT,1",
            "NODE_ATTRIBUTE:a,STRING",
            "trust.level=3",
            "node=other",
            "a=\u{1b}[0m",
            "a=caf\u{fffd}",
        ] {
            assert!(
                parse(&format!("ssd=true\n{line}")).unwrap_err().starts_with("line 2 "),
                "{line}"
            );
        }
    }
}
