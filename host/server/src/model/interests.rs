//! What a policy must see. It is stored with its version, since a scheduler is built before any
//! component has compiled.

use heddle_core::{sharing, trust};
use heddle_sandbox::Policy;
use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Interests {
    Sharing {
        usage: bool,
        loans: bool,
        demand: bool,
        data: bool,
        nodes: Vec<String>,
        jobs: Vec<String>,
    },
    Trust {
        labels: bool,
        data: bool,
        apart: Vec<WorkClass>,
    },
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct WorkClass {
    name: String,
    jobs: String,
    per_user: bool,
}

impl Interests {
    pub(crate) fn of(policy: &Policy) -> Self {
        match policy {
            Policy::Sharing(policy) => {
                let sharing::Interests { usage, loans, demand, data, nodes, jobs, .. } =
                    policy.interests().clone();
                Self::Sharing { usage, loans, demand, data, nodes, jobs }
            }
            Policy::Trust(policy) => {
                let trust::Interests { labels, data, apart: classes, .. } =
                    policy.interests().clone();
                let mut apart = Vec::new();
                for trust::WorkClass { name, jobs, per_user, .. } in classes {
                    apart.push(WorkClass { name, jobs, per_user });
                }
                Self::Trust { labels, data, apart }
            }
        }
    }
}

/// A version of an older format has no stored interests, and gets what WIT 0.1 shows.
impl super::Version {
    pub(crate) fn sharing_interests(&self) -> sharing::Interests {
        let mut interests = sharing::Interests::default();
        if let Some(Interests::Sharing { usage, loans, demand, data, nodes, jobs }) =
            &self.interests
        {
            interests.usage = *usage;
            interests.loans = *loans;
            interests.demand = *demand;
            interests.data = *data;
            interests.nodes.clone_from(nodes);
            interests.jobs.clone_from(jobs);
        }
        interests
    }

    pub(crate) fn trust_interests(&self) -> trust::Interests {
        let mut interests = trust::Interests::default();
        if let Some(Interests::Trust { labels, data, apart }) = &self.interests {
            interests.labels = *labels;
            interests.data = *data;
            for stored in apart {
                let mut class = trust::WorkClass::new(&stored.name, &stored.jobs);
                class.per_user = stored.per_user;
                interests.apart.push(class);
            }
        }
        interests
    }
}
