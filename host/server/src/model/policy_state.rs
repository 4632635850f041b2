//! What the sharing policies remember, and what becomes of it when one replaces another.

use heddle_core::Time;
use heddle_core::sharing::View;
use serde::{Deserialize, Serialize};

use super::{Bytes, Description, Model, Numbering, SlotName, Translation, Version};
use crate::clock::millis;

/// How many replaced components' states a slot keeps: one for each version that it can go back to.
const MAX_KEPT: usize = 20;

/// The component that has written a state.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
struct Author {
    /// As in [`Version::code`].
    code: String,
    description: Option<Description>,
}

impl Author {
    fn of(version: &Version) -> Self {
        Self { code: version.code().to_owned(), description: version.description.clone() }
    }

    /// What `heir` is told of where a state of this author's comes from.
    fn origin_for(&self, heir: &Self, state: &[u8]) -> Option<String> {
        if self == heir || state.is_empty() {
            return None;
        }
        self.description.as_ref().map(|description| description.version.clone())
    }

    /// Whether a component is handed a state of this author's.
    fn passes_to(&self, heir: &Self) -> bool {
        match (&self.description, &heir.description) {
            (Some(own), Some(other)) if own.name == other.name => true,
            _ => self.code == heir.code,
        }
    }
}

/// What is needed to make sense of a slot's state.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct StateContext {
    /// `None` is the live version, as in the formats that had no such record.
    author: Option<Author>,
    numbering: Numbering,
}

impl StateContext {
    /// For a state of which only the [`Version::identity`] of its author has been stored.
    pub(crate) fn of_identity(identity: &str) -> Self {
        let code = identity.split(' ').next().unwrap_or_default().to_owned();
        Self { author: Some(Author { code, description: None }), numbering: Numbering::default() }
    }
}

/// The state that a component had when it was replaced.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct KeptState {
    author: Author,
    bytes: Bytes,
    #[serde(with = "millis")]
    at: Time,
}

/// The best state that a new version may start with.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Inheritance {
    /// The slot's, or if that does not pass to it, the one that is kept for it.
    #[default]
    Present,
    /// The one that is kept for it.
    Kept,
    Empty,
}

impl Model {
    pub(crate) fn policy_state(&self, slot: &SlotName) -> &[u8] {
        self.policy_states.get(&slot.to_string()).map_or(&[], |state| &state.0)
    }

    fn state_author(&self, slot: &SlotName) -> Option<Author> {
        let context = self.state_contexts.get(&slot.to_string());
        let recorded = context.and_then(|context| context.author.clone());
        recorded.or_else(|| self.live_version(slot).map(Author::of))
    }

    /// The version of the component that has written the slot's state, unless that is the live one.
    pub(crate) fn state_from(&self, slot: &SlotName) -> Option<String> {
        let live = Author::of(self.live_version(slot)?);
        self.state_author(slot)?.origin_for(&live, self.policy_state(slot))
    }

    /// The state with which a version would start if it were loaded, and its [`Self::state_from`].
    pub(crate) fn state_for(
        &self,
        slot: &SlotName,
        version: &Version,
    ) -> (Vec<u8>, Option<String>) {
        let heir = Author::of(version);
        if let Some(author) = self.state_author(slot).filter(|author| author.passes_to(&heir)) {
            let state = self.policy_state(slot);
            return (state.into(), author.origin_for(&heir, state));
        }
        match self.kept_state_for(slot, &heir) {
            Some(kept) => (kept.bytes.0.clone(), kept.author.origin_for(&heir, &kept.bytes.0)),
            None => (Vec::new(), None),
        }
    }

    /// Takes a state as the live version's own.
    pub(crate) fn set_policy_state(&mut self, slot: &SlotName, state: &[u8]) {
        let author = self.live_version(slot).map(Author::of);
        self.put_state(slot, author, state);
    }

    /// Marks only what differs as changed, since most plans leave all as it was.
    fn put_state(&mut self, slot: &SlotName, author: Option<Author>, state: &[u8]) {
        let name = slot.to_string();
        let context = self.state_contexts.get(&name);
        if context.is_none() && state.is_empty() && self.policy_state(slot).is_empty() {
            return;
        }
        if context.and_then(|context| context.author.as_ref()) != author.as_ref() {
            self.state_contexts.edit(&name).author = author;
        }
        if self.policy_state(slot) != state {
            self.policy_states.insert(&name, Bytes(state.into()));
        }
    }

    /// Gives the slot the state with which `successor` starts, and keeps the one that it had. It must
    /// come before the change of version. Returns a warning if the slot's state does not pass on.
    pub(crate) fn hand_over_state(
        &mut self,
        slot: &SlotName,
        successor: Option<&Version>,
        inheritance: Inheritance,
        now: Time,
    ) -> Option<String> {
        if *slot == SlotName::Trust {
            return None;
        }
        self.pass_state(slot, self.state_author(slot), successor.map(Author::of), inheritance, now)
    }

    /// The same for a state that an earlier leader has left, whose files may have had another policy.
    pub(crate) fn take_over_state(&mut self, slot: &SlotName, now: Time) -> Option<String> {
        let heir = Author::of(self.live_version(slot)?);
        let author = self.state_contexts.get(&slot.to_string())?.author.clone();
        if author.as_ref().is_some_and(|author| author.code == heir.code) {
            return None;
        }
        self.pass_state(slot, author, Some(heir), Inheritance::Present, now)
    }

    fn pass_state(
        &mut self,
        slot: &SlotName,
        author: Option<Author>,
        heir: Option<Author>,
        inheritance: Inheritance,
        now: Time,
    ) -> Option<String> {
        let bytes = Bytes(self.policy_state(slot).into());
        let present = author.map(|author| KeptState { author, bytes, at: now });
        let mut warning = None;
        match &heir {
            Some(heir) => warning = self.bequeath(slot, present.as_ref(), heir, inheritance),
            None => self.put_state(slot, None, &[]),
        }
        if let Some(present) = present {
            self.keep_state(slot, present);
        }
        warning
    }

    fn bequeath(
        &mut self,
        slot: &SlotName,
        present: Option<&KeptState>,
        heir: &Author,
        inheritance: Inheritance,
    ) -> Option<String> {
        if let Some(present) = present
            && inheritance == Inheritance::Present
            && present.author.passes_to(heir)
        {
            self.put_state(slot, Some(present.author.clone()), &present.bytes.0);
            return None;
        }
        let left = match self.policy_state(slot).len() {
            0 => None,
            1 => Some(", and not with the slot's 1 byte".to_owned()),
            size => Some(format!(", and not with the slot's {size} bytes")),
        };
        if inheritance != Inheritance::Empty
            && let Some(kept) = self.kept_state_for(slot, heir).cloned()
        {
            self.put_state(slot, Some(kept.author), &kept.bytes.0);
            let left = left.unwrap_or_default();
            return Some(format!(
                "the {slot} policy starts with its older state of {}{left}",
                kept.at
            ));
        }
        self.put_state(slot, Some(heir.clone()), &[]);
        left.map(|left| format!("the {slot} policy starts with an empty state{left}"))
    }

    /// Its own comes before that of another component of its name.
    fn kept_state_for(&self, slot: &SlotName, heir: &Author) -> Option<&KeptState> {
        let kept = self.kept_states.get(&slot.to_string())?;
        let own = kept.iter().find(|state| state.author.code == heir.code);
        own.or_else(|| kept.iter().find(|state| state.author.passes_to(heir)))
    }

    fn keep_state(&mut self, slot: &SlotName, state: KeptState) {
        let name = slot.to_string();
        let mut kept = self.kept_states.remove(&name).unwrap_or_default();
        kept.retain(|older| older.author.code != state.author.code);
        if !state.bytes.0.is_empty() {
            kept.insert(0, state);
        }
        kept.truncate(MAX_KEPT);
        if !kept.is_empty() {
            self.kept_states.insert(&name, kept);
        }
    }

    /// Gives a view the ids that the slot's policies of WIT 0.1 have always seen.
    pub(crate) fn renumber(&mut self, slot: &SlotName, view: &mut View) -> Translation {
        let name = slot.to_string();
        if !self.state_contexts.get(&name).is_some_and(|context| context.numbering.covers(view)) {
            self.state_contexts.edit(&name).numbering.extend(view);
        }
        self.state_contexts[&name].numbering.renumber(view)
    }
}
