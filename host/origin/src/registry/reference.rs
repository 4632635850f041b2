//! `oci://HOST/NAME:TAG`, `oci://HOST/NAME@sha256:HEX`, or both.

use oci_spec::distribution::Reference;

use crate::Error;

const SCHEME: &str = "oci://";

pub(super) fn parse(text: &str) -> Result<Reference, Error> {
    let refuse = |cause: &str| Err(Error::Artifact(cause.to_owned()));
    let Some(name) = text.strip_prefix(SCHEME) else {
        return refuse("a reference begins with oci://");
    };
    if name
        .split_once('@')
        .is_some_and(|(before, after)| after.contains('/') || !before.contains('/'))
    {
        return refuse("a reference takes no password; use `docker login` or `oras login`");
    }
    // The parser would take a name without a host to Docker Hub.
    let host = name.split_once('/').map_or("", |(host, _)| host);
    if !host.contains(['.', ':']) && host != "localhost" {
        return refuse("it needs a registry's host and a name, as in oci://HOST/NAME:TAG");
    }
    let Ok(reference) = name.parse::<Reference>() else {
        return refuse(
            "expected oci://HOST/NAME:TAG or oci://HOST/NAME@sha256:DIGEST, with the name in lower case",
        );
    };
    if reference.digest().is_some_and(|digest| !digest.starts_with("sha256:")) {
        return refuse("a digest must be a SHA-256");
    }
    Ok(reference)
}

/// With the tag kept, for people.
pub(super) fn resolved(reference: &Reference, digest: &str) -> String {
    let tag = reference.tag().map(|tag| format!(":{tag}")).unwrap_or_default();
    format!("{SCHEME}{}/{}{tag}@{digest}", reference.registry(), reference.repository())
}
