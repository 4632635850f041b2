//! The bodies of a server's requests that are in the shape of a scenario's parts.

use std::collections::BTreeMap;
use std::path::Path;

use heddle_claims::Claims;
use heddle_core::policy::Budget;
use heddle_core::{NodeSpec, TaskSpec};
use heddle_wire::spec;

use crate::format::{self, Source, json};
use crate::read::{self, evidence, jobs, nodes, policies};
use crate::value::{Result, Value};
use crate::{Diagnostic, Job};

/// What an error's place calls the text.
const ORIGIN: &str = "body";

/// What the compiled patterns of one new job may take.
#[doc(hidden)]
pub const MAX_PATTERN_BYTES: usize = read::constraints::MAX_PATTERN_BYTES;

fn parse(json: &str) -> Result<Value> {
    json::parse_object(&Source::given(Path::new(ORIGIN), json)?)
}

/// A job, which only a scheduler can check further.
pub fn job(json: &str) -> Result<Job> {
    jobs::read_alone(&parse(json)?)
}

/// The same, under the limits for a submission. A job that is stored was held to those of its time.
#[doc(hidden)]
pub fn new_job(json: &str) -> Result<Job> {
    jobs::read_new(&parse(json)?)
}

/// A group of tasks that an open job asks for. With `is_new` it is under the limits for a submission.
#[doc(hidden)]
pub fn tasks(json: &str, is_new: bool) -> Result<TaskSpec> {
    jobs::read_request(&parse(json)?, is_new)
}

/// The jobs in some files, each as JSON. A file is a scenario with `jobs`, or one job.
pub fn jobs_in(path: &Path) -> Result<Vec<String>> {
    jobs_and_warnings_in(path).map(|(jobs, _)| jobs)
}

/// The same, with warnings such as that a column of a CSV file is ignored.
#[doc(hidden)]
pub fn jobs_and_warnings_in(path: &Path) -> Result<(Vec<String>, Vec<Diagnostic>)> {
    let mut warnings = Vec::new();
    let jobs = read::jobs_as_json(&format::merge(vec![Source::read(path, None)?])?, &mut warnings)?;
    Ok((jobs, warnings))
}

/// The node called `name`, and whether the body names its partition.
pub fn node(name: &str, json: &str) -> Result<(NodeSpec, bool)> {
    let body = parse(json)?;
    let given: spec::NodeSpec = body.read()?;
    if given.name.as_ref().is_some_and(|other| other != name) {
        return Err(body.at("name").error(format!("the path names another node, `{name}`")));
    }
    let has_partition = given.partition.is_some();
    Ok((nodes::read_one(name.to_owned(), given, &body)?, has_partition))
}

/// Attributes to set, or with `None`, to remove.
pub fn labels(json: &str) -> Result<BTreeMap<String, Option<String>>> {
    let labels: spec::Labels = parse(json)?.read()?;
    Ok(labels.into_iter().map(|(key, text)| (key, text.map(|text| text.0))).collect())
}

/// Claims, in the shape of a node's `evidence` with `resets`, `restarts` and `firmware`.
pub fn claims(json: &str) -> Result<Claims> {
    let body = parse(json)?;
    let mut claims = evidence::with_counters(body.read()?, &body)?;
    // A simulation takes a PCR without events as accounted for, but here that would pass `revoked`.
    for pcr in claims.pcrs.values_mut() {
        pcr.events.take_if(|events| events.is_empty());
    }
    Ok(claims)
}

/// A policy to load.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PolicyRequest {
    /// `builtin:NAME`, a digest, or an `oci://` reference.
    pub module: String,
    /// What to call a component.
    pub label: Option<String>,
    /// JSON text.
    pub config: Option<String>,
    /// What each call may use.
    pub budget: Option<Budget>,
    /// JSON text: the manifest and the signatures of a component that has been uploaded.
    pub provenance: Option<String>,
}

const NO_MODULE: &str = "`module` is missing";

/// A policy, in the shape that it has under `policies`.
pub fn policy(json: &str) -> Result<PolicyRequest> {
    policy_in_place_of(json, Err(NO_MODULE))
}

/// The same, where a body that has a `config` or a `budget` may leave out the `live_module`. If there
/// is none, its error is what a body without a `module` is told.
#[doc(hidden)]
pub fn policy_in_place_of(
    json: &str,
    live_module: std::result::Result<&str, &str>,
) -> Result<PolicyRequest> {
    let body = parse(json)?;
    let given: spec::PolicySpec = body.read()?;
    let has_terms = given.config.is_some() || given.budget.is_some();
    let module = match (given.module, live_module) {
        (Some(module), _) => module,
        (None, Ok(live)) if has_terms => live.to_owned(),
        (None, Ok(_)) => return Err(body.error(NO_MODULE)),
        (None, Err(cause)) => return Err(body.error(cause)),
    };
    Ok(PolicyRequest {
        module,
        label: given.label,
        config: given.config.map(|json| json.0),
        budget: given.budget.map(|it| policies::budget(it, body.at("budget"))).transpose()?,
        provenance: given.provenance.map(|json| json.0),
    })
}

#[cfg(test)]
mod tests {
    use heddle_wire::spec;

    #[test]
    fn any_spelling_of_json_is_read() {
        let json = "\u{feff}\t{\"a\"\r\n:\t\"\\ud83d\\ude00 \\\\ud83d \\/ \u{2028}\u{feff}\",\n\t\"b\":12.10,\"c\":null}\n";
        let labels = Vec::from_iter(super::labels(json).unwrap().into_values());
        assert_eq!(
            labels,
            [Some("😀 \\ud83d / \u{2028}\u{feff}".into()), Some("12.10".into()), None]
        );
    }

    #[test]
    fn a_refusal_has_the_place_and_the_cause() {
        let refusals = [
            ("{\"name\": \"é\",\r\n \"tasks\": [[], {}], \"x\": 1}", "body:2:12: expected a map"),
            (r#"{"tasks":[{},{"tags":[]}],"name":"é","x":1}"#, "body:1:39: unknown key `x`"),
            (r#"{"name": "a", "n\u0061me": "b"}"#, "body:1:15: the key `name` is already on"),
            (r#"{"name": "a", "tasks": null}"#, "body:1:1: `tasks` is missing"),
            (r#"{"name": "a", "tasks": {}, "quue": null}"#, "body:1:29: unknown key `quue`; did"),
            (r#"{"name": "a", "tasks": {"count": 1e999}}"#, "body:1:34: this number is too large"),
            (r#"{"name": "a", "tasks": {"count": 1.5}}"#, "body:1:34: expected a whole number"),
            (r#"{"name": "\ud83d"}"#, "body:1:10: this text has an escape that is half"),
            (r#"{"tasks": {"require": {"yran": ""}}}"#, "body:1:25: unknown key `yran`; did"),
            (r#"{"name": "a",, "tasks": {}}"#, "the body is not a JSON object"),
            (r#"{"name": "a", "tasks": {}} {}"#, "the body is not a JSON object: trailing"),
            ("[{}]", "the body is not a JSON object"),
        ];
        for (json, start) in refusals {
            let error = super::job(json).unwrap_err().to_string();
            assert!(error.starts_with(start), "{json}: {error}");
        }
    }

    #[test]
    fn a_damaged_body_is_refused_exactly_if_it_is_not_json() {
        let sound = r#" {"a": [1, -2.5e3, "é\n", {}], "b": {"c": null, "d": [[true]]}} "#;
        for (at, old) in sound.char_indices() {
            for new in ["", ",", ":", "[", "]", "{", "}", "\"", "\\", "é", "\n", "0"] {
                let (before, after) = (&sound[..at], &sound[at + old.len_utf8()..]);
                for json in [format!("{before}{new}{after}"), format!("{before}{new}{old}{after}")]
                {
                    let read = super::parse(&json).ok().map(|it| super::json::to_json(&it));
                    let expected = json.parse::<serde_json::Value>().ok();
                    assert_eq!(read.map(|it| it.parse().unwrap()), expected, "{json}");
                }
            }
        }
    }

    #[test]
    fn what_a_client_builds_is_read_back() {
        let node = spec::NodeSpec {
            resources: [("cpu".into(), "4".into()), ("ssd".into(), "true".into())].into(),
            attributes: [("cuda".into(), Some("12.10".into()))].into(),
            ..Default::default()
        };
        let json = serde_json::to_string(&node).unwrap();
        assert_eq!(json, r#"{"resources":{"cpu":"4","ssd":"true"},"attributes":{"cuda":"12.10"}}"#);
        assert_eq!(super::node("a", &json).unwrap().0.attributes["ssd"], "true");

        let policy = spec::PolicySpec {
            module: Some("builtin:yarn".into()),
            config: Some(spec::Json(r#"{"version":12.10}"#.into())),
            ..Default::default()
        };
        let read = super::policy(&serde_json::to_string(&policy).unwrap()).unwrap();
        assert_eq!(read.config.as_deref(), Some(r#"{"version":12.10}"#));
    }
}
