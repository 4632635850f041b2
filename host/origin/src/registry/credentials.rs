//! What `docker login` has stored for a registry.

use std::io::ErrorKind;
use std::path::PathBuf;
use std::sync::mpsc;
use std::time::Duration;
use std::{env, thread};

use docker_credential::{CredentialRetrievalError as Failure, DockerCredential};
use oci_spec::distribution::Reference;

/// Under this name Docker keeps the login for its own registry.
const DOCKER_HUB: &str = "https://index.docker.io/v1/";

/// Fails with why there is none, which matters only if the registry then refuses.
pub(super) fn find(reference: &Reference, patience: Duration) -> Result<DockerCredential, String> {
    // A credential helper may wait for a keyring that nobody unlocks.
    let (host, (sender, outcome)) = (reference.registry().to_owned(), mpsc::channel());
    thread::spawn(move || sender.send(read(&host)));
    outcome
        .recv_timeout(patience / 2)
        .unwrap_or(Err("the credential helper has not answered".into()))
}

fn read(host: &str) -> Result<DockerCredential, String> {
    let folder = env::var_os("DOCKER_CONFIG").filter(|it| !it.is_empty()).map(PathBuf::from);
    let folder = folder.or_else(|| Some(env::home_dir()?.join(".docker")));
    let path = folder.ok_or("DOCKER_CONFIG is not set")?.join("config.json");
    let file = path.display();
    let text = crate::read_text(&path).map_err(|error| match error.kind() {
        ErrorKind::NotFound => format!("there is no {file}"),
        _ => format!("{file} cannot be read: {error}"),
    })?;
    let server = if host == "docker.io" { DOCKER_HUB } else { host };
    match docker_credential::get_credential_from_reader(text.as_bytes(), server) {
        Ok(credential) => Ok(credential),
        Err(Failure::NoCredentialConfigured) => Err(format!("{file} has no login for {host}")),
        Err(Failure::ConfigReadError) => Err(format!("{file} is not Docker's config in JSON")),
        // What a helper prints may be a secret.
        Err(Failure::HelperFailure { helper, .. }) => {
            Err(format!("the credential helper {helper} has given no login for {host}"))
        }
        Err(Failure::HelperCommunicationError | Failure::MalformedHelperResponse) => {
            Err(format!("the credential helper that {file} names cannot be run"))
        }
        Err(Failure::CredentialDecodingError | Failure::CredentialMismatchError) => {
            Err(format!("the login for {host} in {file} is damaged"))
        }
        Err(Failure::ConfigNotFound) => Err(format!("there is no {file}")),
    }
}
