//! All that the server must not forget. The scheduler can be built again from this and the files.
//!
//! The serde forms in this module are the stored format: see `store::VERSION`.

mod data;
mod evidence;
mod interests;
mod job;
mod node;
mod numbering;
mod past_use;
mod policy;
mod policy_state;
mod resolution;
mod table;

use std::collections::BTreeMap;
use std::sync::Arc;

pub(crate) use self::data::Datum;
pub(crate) use self::evidence::{Enrolment, Judgement, Standing, StoredClaims, StoredTrust};
pub(crate) use self::interests::Interests;
pub(crate) use self::job::{Eviction, Job, JobRecord, Run, Task, size_of_names};
pub(crate) use self::node::{Layer, Layers, Node, Occupant};
pub(crate) use self::numbering::{Numbering, Translation};
pub(crate) use self::past_use::{PAST_USE, StoredUse};
pub(crate) use self::policy::{Description, History, SlotName, Version};
pub(crate) use self::policy_state::{Inheritance, KeptState, StateContext};
pub(crate) use self::resolution::{RESOLUTIONS, Resolution};
pub(crate) use self::table::{Records, Table};
use crate::access::Token;
pub(crate) use crate::api::Bytes;

/// The partitions that lend whole nodes, which a new scheduler must know before any policy has planned.
pub(crate) const WHOLE_NODE_LENDERS: &str = "whole-nodes";

#[derive(Clone, Default)]
pub(crate) struct Model {
    /// The live ones, and until the next commit those that have just ended.
    pub(crate) jobs: BTreeMap<Arc<str>, Job>,
    pub(crate) nodes: Table<Node>,
    /// Only an embedded driver has any, and it enters them anew at each start.
    pub(crate) occupants: BTreeMap<Arc<str>, Arc<Occupant>>,
    /// Apart from `standings`, since claims are large and most quotes only repeat them.
    pub(crate) claims: Table<StoredClaims>,
    pub(crate) standings: Table<Standing>,
    pub(crate) enrolments: Table<Enrolment>,
    pub(crate) policies: Table<History>,
    /// By slot, like the next two. They are apart, since most plans change only this.
    pub(crate) policy_states: Table<Bytes>,
    pub(crate) state_contexts: Table<StateContext>,
    /// Newest first, and one for each component.
    pub(crate) kept_states: Table<Vec<KeptState>>,
    /// One record, [`RESOLUTIONS`], and only once the files have named a registry.
    pub(crate) resolutions: Table<Vec<Resolution>>,
    pub(crate) data: Table<Datum>,
    /// One record, [`WHOLE_NODE_LENDERS`], and only while there are any.
    pub(crate) lending: Table<Vec<String>>,
    pub(crate) tokens: Table<Token>,
    /// One record, [`PAST_USE`], and only under `scheduler.half-life`.
    pub(crate) past_use: Table<StoredUse>,
}

impl Model {
    /// With the names under which they are stored.
    pub(crate) fn tables(&mut self) -> [(&'static str, &mut dyn Records); 13] {
        [
            ("node", &mut self.nodes),
            ("claims", &mut self.claims),
            ("standing", &mut self.standings),
            ("enrolment", &mut self.enrolments),
            ("policy", &mut self.policies),
            ("policy-state", &mut self.policy_states),
            ("state-context", &mut self.state_contexts),
            ("kept-states", &mut self.kept_states),
            ("resolutions", &mut self.resolutions),
            ("data", &mut self.data),
            ("lending", &mut self.lending),
            ("token", &mut self.tokens),
            ("past-use", &mut self.past_use),
        ]
    }

    pub(crate) fn live_version(&self, slot: &SlotName) -> Option<&Version> {
        self.policies.get(&slot.to_string())?.live()
    }

    pub(crate) fn slots(&self) -> impl Iterator<Item = (SlotName, &History)> {
        self.policies.iter().filter_map(|(name, history)| Some((name.parse().ok()?, history)))
    }
}
