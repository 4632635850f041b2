//! Runs `heddle kube` against a real API server. The tests stand in for the kubelets.

#![cfg(unix)]

mod admission;
mod cluster;
mod differential;
mod faults;
mod gangs;
mod generate;
mod operation;
mod pods;
mod registries;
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
