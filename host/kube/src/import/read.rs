//! Reads lists and single objects, in JSON or YAML.

use heddle_scenario::Diagnostic;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::mirror::Mirror;
use crate::object::Kind;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Head<'a> {
    api_version: Option<String>,
    kind: Option<String>,
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
}

fn refuse(cause: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::new(format!(
        "this is not what `kubectl get` prints with `-o json` or `-o yaml`: {cause}"
    ))
}

pub(super) fn add(mirror: &mut Mirror, text: &str) -> Result<(), Diagnostic> {
    // Without the list of a kind of group, a pod that names one would wait for it.
    for kind in [Kind::PluginsGroup, Kind::VolcanoGroup] {
        if !mirror.pod_groups.contains_key(&kind) {
            mirror.unlisted.insert(kind, format!("the import has no {}", kind.resource()));
        }
    }
    if text.trim_start().starts_with(['{', '[']) {
        let mut documents = serde_json::Deserializer::from_str(text).into_iter::<&RawValue>();
        return documents.try_for_each(|json| add_document(mirror, json.map_err(refuse)?.get()));
    }
    // The default budget is for config files, and a cluster's pods are far beyond it.
    let options =
        serde_saphyr::options! { budget: None, strict_booleans: true, with_snippet: false };
    let documents = serde_saphyr::from_multiple_with_options::<serde_json::Value>(text, options);
    documents.map_err(refuse)?.iter().try_for_each(|json| add_document(mirror, &json.to_string()))
}

fn add_document(mirror: &mut Mirror, json: &str) -> Result<(), Diagnostic> {
    let head: Head<'_> = serde_json::from_str(json).map_err(refuse)?;
    let Some(items) = &head.items else {
        head.kind.as_ref().ok_or_else(|| refuse("it has no `items`"))?;
        return add_object(mirror, json, &head).map_err(Diagnostic::new);
    };
    for (at, item) in items.iter().enumerate() {
        add_object(mirror, item.get(), &head)
            .map_err(|cause| Diagnostic::new(format!("items[{at}]: {cause}")))?;
    }
    Ok(())
}

/// The items of a list that the API server itself has sent have their kind only from that.
fn add_object(mirror: &mut Mirror, json: &str, list: &Head<'_>) -> Result<(), String> {
    let own: Head<'_> = serde_json::from_str(json).map_err(|cause| cause.to_string())?;
    let name = own.kind.as_deref().or(list.kind.as_deref().and_then(|it| it.strip_suffix("List")));
    let version = own.api_version.as_ref().or(list.api_version.as_ref());
    let named = Kind::ALL.iter().copied().filter(|kind| Some(kind.name()) == name);
    let kind = named.max_by_key(|kind| version.is_some_and(|it| it == kind.api_version()));
    let kind = kind.filter(|kind| !matches!(kind, Kind::Queue | Kind::Policy));
    let kind = kind.ok_or_else(|| {
        format!("the kind `{}` has no bearing on scheduling", name.unwrap_or_default())
    })?;
    let (key, object) = kind.read(json, "").map_err(|cause| cause.to_string())?;
    mirror.unlisted.remove(&kind);
    mirror.set(kind, &key, Some(object));
    Ok(())
}
