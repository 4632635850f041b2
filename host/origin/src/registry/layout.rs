//! The CNCF's layout of a wasm artifact: a config that describes the component, and one layer.

use heddle_sandbox::{Component, MAX_COMPONENT};
use oci_spec::image::{ImageIndex, ImageManifest};
use serde_json::json;

use super::session::Blob;
use crate::{Error, digest_of};

pub(super) const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
const CONFIG: &str = "application/vnd.wasm.config.v0+json";
const LAYER: &str = "application/wasm";

/// What `oras push` writes when it is given no config.
const NO_CONFIG: [&str; 2] =
    ["application/vnd.oci.empty.v1+json", "application/vnd.unknown.config.v1+json"];

/// Fixed, so that a second push of a component has the same digest and keeps its signatures.
const CREATED: &str = "1970-01-01T00:00:00Z";

pub(super) fn component_layer(manifest: &str) -> Result<Blob, Error> {
    let refuse = |cause: String| Err(Error::Artifact(cause));
    if serde_json::from_str::<ImageIndex>(manifest).is_ok() {
        return refuse("it is an index of images, and not a wasm artifact".into());
    }
    // The parser's own words would quote the answer.
    let Ok(manifest) = serde_json::from_str::<ImageManifest>(manifest) else {
        return refuse("the registry's answer is not an OCI manifest".into());
    };
    let config = manifest.config().media_type().as_ref();
    if config != CONFIG && !NO_CONFIG.contains(&config) {
        return refuse(format!("its config has the media type {config:.200}, and not {CONFIG}"));
    }
    let [layer] = &manifest.layers()[..] else {
        let layers = manifest.layers().len();
        return refuse(format!("it has {layers} layers, and a wasm artifact has one"));
    };
    let own = layer.media_type().as_ref();
    if own != LAYER {
        return refuse(format!(
            "its layer has the media type {own:.200}, and not {LAYER}; with oras, push FILE:{LAYER}"
        ));
    }
    Blob::of(layer, MAX_COMPONENT)
}

/// The config and the manifest of a component.
pub(super) fn describe(component: &Component) -> Result<(String, String), Error> {
    let facts = component.facts();
    let config = json!({
        "created": CREATED,
        "architecture": "wasm",
        "os": "wasip2",
        "layerDigests": [facts.digest],
        "component": {
            "exports": [format!("heddle:policy/{}@{}", facts.kind, facts.version)],
            "imports": facts.imports,
        },
    });
    let config = config.to_string();
    let mut manifest = json!({
        "schemaVersion": 2,
        "mediaType": MANIFEST,
        "config": {"mediaType": CONFIG, "digest": digest_of(config.as_bytes()), "size": config.len()},
        "layers": [{
            "mediaType": LAYER,
            "digest": facts.digest,
            "size": facts.size,
            // `oras pull` writes only the layers that have a title.
            "annotations": {"org.opencontainers.image.title": "policy.wasm"},
        }],
    });
    if let Some(description) = component.describe()? {
        manifest["annotations"] = json!({
            "org.opencontainers.image.title": description.name,
            "org.opencontainers.image.version": description.version,
        });
    }
    Ok((config, manifest.to_string()))
}
