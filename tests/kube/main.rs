//! Runs `heddle kube` against a real API server. The tests stand in for the kubelets, but for
//! the one in `chart`.

#![cfg(unix)]

mod admission;
mod chart;
mod claims;
mod cluster;
mod differential;
mod faults;
mod force;
mod forward;
mod gangs;
mod generate;
mod generate_claims;
mod node;
mod oddities;
mod operation;
mod pods;
mod registries;
mod resources;
mod rules;
mod sharing;
mod trust;

#[path = "../server/components.rs"]
#[expect(dead_code, reason = "the server's tests use the rest")]
mod components;
#[path = "../support/kubernetes.rs"]
mod kubernetes;
#[path = "../support/registry.rs"]
#[expect(dead_code, reason = "the server's tests use the rest")]
mod registry;
#[path = "../support/swtpm.rs"]
#[expect(dead_code, reason = "the tests of attestation use the rest")]
mod swtpm;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
