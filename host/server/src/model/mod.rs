//! All that the server must not forget. The scheduler can be built again from this and the files.
//!
//! The serde forms in this module are the stored format: see `VERSION` in `store::database`.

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

use heddle_core::Time;

pub(crate) use self::data::Datum;
pub(crate) use self::evidence::{Enrolment, Judgement, Standing, StoredClaims, StoredTrust};
pub(crate) use self::interests::Interests;
pub(crate) use self::job::{Eviction, Job, JobRecord, Run, Task, pattern_bytes, size_of_names};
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
    /// Whether nodes may join with runs on them whose evidence is lost. It is not stored.
    pub(crate) awaits_evidence: bool,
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
    /// The resources that are counted in bytes because a node first gave them as a size.
    pub(crate) sizes: Table<()>,
    /// One record, [`PAST_USE`], and only under `scheduler.half-life`.
    pub(crate) past_use: Table<StoredUse>,
}

impl Model {
    /// With the names under which they are stored.
    pub(crate) fn tables(&mut self) -> [(&'static str, &mut dyn Records); 14] {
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
            ("size", &mut self.sizes),
            ("past-use", &mut self.past_use),
        ]
    }

    /// Takes over what an earlier leader has left about nodes and policies, which are there by now.
    /// Returns a warning for each state that its slot's policy cannot have.
    pub(crate) fn inherit(&mut self, left: Self, now: Time) -> Vec<String> {
        let slots = Vec::from_iter(left.state_contexts.keys().filter_map(|it| it.parse().ok()));
        self.claims.load_all(left.claims);
        self.standings.load_all(left.standings);
        self.policy_states.load_all(left.policy_states);
        self.state_contexts.load_all(left.state_contexts);
        self.kept_states.load_all(left.kept_states);
        self.lending.load_all(left.lending);
        self.past_use.load_all(left.past_use);
        slots.iter().filter_map(|slot| self.take_over_state(slot, now)).collect()
    }

    pub(crate) fn live_version(&self, slot: &SlotName) -> Option<&Version> {
        self.policies.get(&slot.to_string())?.live()
    }

    pub(crate) fn slots(&self) -> impl Iterator<Item = (SlotName, &History)> {
        self.policies.iter().filter_map(|(name, history)| Some((name.parse().ok()?, history)))
    }
}
