//! Policies from OCI registries.

mod artifacts;
mod logins;
mod misbehaving;
mod serving;
mod stub;

use serde_json::json;

use crate::registry::Registry;
use crate::server::Server;

/// A folder to run commands in, with the registry's public keys. Its server has not started.
fn with_keys(registry: &Registry, config: &str) -> Server {
    let server = Server::prepare(&config.replace("HOST", &registry.host));
    for key in ["ops.pub", "other.pub"] {
        server.write(key, registry.read(key));
    }
    server
}

/// As `docker login` does.
fn log_in(server: &Server, host: &str, user: &str, password: &str) {
    std::fs::create_dir_all(server.path("docker")).unwrap();
    let config = json!({"auths": {host: {"auth": stub::basic(user, password)}}});
    server.write("docker/config.json", config.to_string());
}
