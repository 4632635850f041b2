//! The files and Heddle's own resources, as the engine is to read them on Kubernetes.

mod merge;
mod source;

use std::any::Any;
use std::sync::Arc;
use std::time::Duration;

use heddle_core::{DEFAULT, QueueConfig};
use heddle_scenario::{Diagnostic, KubernetesSettings, Scenario};
use heddle_server::embed::{Books, Config, Reserved, Section};

pub(crate) use self::source::{Source, Standing};

/// What the cluster keeps, and so the API must not change.
pub(crate) const RESERVED: Reserved = Reserved {
    jobs: Some("the jobs are Kubernetes' pods; change those"),
    job_names: Some("name a pod as NAMESPACE/NAME, and check that it has `schedulerName: heddle`"),
    nodes: Some("the nodes are Kubernetes'; change them there"),
    policies: Some(
        "on Kubernetes the policies come from the files alone unless a Policy resource gives one; change those, or use a shadow",
    ),
    admin_token: Some(
        "on Kubernetes this token is in a Secret; delete that, and restart the leader",
    ),
    backup: Some("on Kubernetes the data is in Heddle's Secrets; back those up with the cluster"),
};

fn for_kubernetes(mut scenario: Scenario) -> Config {
    if !scenario.nodes.is_empty() {
        scenario.nodes.clear();
        let warning = "the files' `nodes` are left out, since the cluster has its own";
        scenario.warnings.push(Diagnostic::new(warning));
    }
    // With no queues to say otherwise, priorities evict as they do under kube-scheduler.
    if scenario.config.queues.is_empty() {
        let mut only = QueueConfig::new(DEFAULT);
        only.preempt = Some(true);
        scenario.config.queues.push(only);
    }
    // The watch says when a victim is gone, however long that takes.
    scenario.server.release_timeout = Duration::MAX;
    let section = Settings(std::mem::take(&mut scenario.kubernetes));
    Config { scenario, section: Some(Arc::new(section)) }
}

#[derive(PartialEq)]
struct Settings(KubernetesSettings);

impl Section for Settings {
    fn name(&self) -> &'static str {
        "kubernetes"
    }

    fn is_same(&self, other: &dyn Any) -> bool {
        other.downcast_ref() == Some(self)
    }
}

/// Those in force.
pub(crate) fn settings<'a>(books: &'a Books<'_>) -> &'a KubernetesSettings {
    &books.section::<Settings>().0
}
