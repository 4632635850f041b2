//! The bodies of a server's requests that are in the shape of a scenario's parts.

use std::collections::BTreeMap;
use std::path::Path;

use heddle_claims::Claims;
use heddle_core::NodeSpec;
use heddle_core::policy::Budget;

use crate::Job;
use crate::format::json::to_json;
use crate::format::{self, Source, yaml};
use crate::read::{self, evidence, jobs, nodes, policies};
use crate::value::{Result, Value};

/// What an error's place calls the text.
const ORIGIN: &str = "body";

/// Reads JSON into a tree that keeps each scalar's text. YAML's aliases, which could make a small
/// body stand for a huge one, are refused with all else that is not JSON.
fn parse(json: &str) -> Result<Value> {
    let json = json.trim_start_matches('\u{feff}');
    serde_json::from_str::<serde_json::Map<_, _>>(json).map_err(|error| {
        crate::Diagnostic::new(format!("the body is not a JSON object: {error}"))
    })?;
    Ok(yaml::parse(&Source::new(Path::new(ORIGIN), &format::json::as_yaml(json)))?.remove(0))
}

/// A job, which only a scheduler can check further.
pub fn job(json: &str) -> Result<Job> {
    jobs::read_alone(&parse(json)?)
}

/// The jobs in some files, each as JSON. A file is a scenario with `jobs`, or one job.
pub fn jobs_in(path: &Path) -> Result<Vec<String>> {
    read::jobs_as_json(&format::merge(vec![Source::read(path, None)?])?)
}

/// The node called `name`, and whether the body names its partition.
pub fn node(name: &str, json: &str) -> Result<(NodeSpec, bool)> {
    let value = parse(json)?;
    let fields =
        value.fields(&["name", "partition", "rack", "address", "resources", "attributes"])?;
    if let Some(other) = fields.get("name").filter(|it| it.as_text() != Some(name)) {
        return Err(other.error(format!("the path names another node, `{name}`")));
    }
    Ok((nodes::spec(name.to_owned(), fields)?, fields.get("partition").is_some()))
}

/// Attributes to set, or with `None`, to remove.
pub fn labels(json: &str) -> Result<BTreeMap<String, Option<String>>> {
    let label = |(key, value): (&Value, &Value)| {
        Ok((key.name()?, (!value.is_null()).then(|| value.line_of_text()).transpose()?))
    };
    parse(json)?.entries()?.map(label).collect()
}

/// Claims, in the shape of a node's `evidence` with `resets`, `restarts` and `firmware`.
pub fn claims(json: &str) -> Result<Claims> {
    let value = parse(json)?;
    let fields = value.fields(&[
        "pcrs",
        "bank",
        "events",
        "secure-boot",
        "resets",
        "restarts",
        "firmware",
    ])?;
    fields.required("pcrs")?;
    let mut claims = evidence::claims_with_counters(fields)?;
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

/// A policy, in the shape that it has under `policies`.
pub fn policy(json: &str) -> Result<PolicyRequest> {
    policy_in_place_of(json, None)
}

/// The same, where a body that has a `config` or a `budget` may leave out the `live_module`.
#[doc(hidden)]
pub fn policy_in_place_of(json: &str, live_module: Option<&str>) -> Result<PolicyRequest> {
    let value = parse(json)?;
    let fields = value.fields(&["module", "label", "config", "budget", "provenance"])?;
    let has_terms = fields.get("config").is_some() || fields.get("budget").is_some();
    let module = match live_module {
        Some(live) if has_terms && fields.get("module").is_none() => live.to_owned(),
        _ => fields.required("module")?.name()?,
    };
    Ok(PolicyRequest {
        module,
        label: fields.read("label", Value::name)?,
        config: fields.get("config").map(to_json),
        budget: fields.read("budget", policies::budget)?,
        provenance: fields.get("provenance").map(to_json),
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn any_spelling_of_json_is_read() {
        let json = "\u{feff}\t{\"a\"\r\n:\t\"\\ud83d\\ude00 \\\\ud83d \\/ \u{2028}\u{feff}\",\n\t\"b\":12.10,\"c\":null}\n";
        let labels = Vec::from_iter(super::labels(json).unwrap().into_values());
        assert_eq!(
            labels,
            [Some("😀 \\ud83d / \u{2028}\u{feff}".into()), Some("12.10".into()), None]
        );
    }
}
