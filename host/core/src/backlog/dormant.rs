//! The classes that sleep for room, in the order in which they would stand in line.
//!
//! With this second line, freed room can go to the foremost class that it fits, without a look at
//! those that are too large. The line is brought up to date only when it is needed.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::classes::Rank;
use super::line::{Tree, Turn};
use crate::ids::{AccountId, ClassId};
use crate::ledger::Ledger;
use crate::min_tree::MinTree;
use crate::world::World;

/// What a class needs of freed room, in numbers that must each be low enough.
pub(super) type Measures = [i64; 7];

/// One account's part of a tree.
#[derive(Default)]
struct DormantLine {
    classes: MinTree<(Rank, ClassId), 7>,
    children: MinTree<(Turn, AccountId), 7>,
    /// Its entry in the parent's `children`.
    turn: Option<Turn>,
}

#[derive(Default)]
pub(super) struct Dormant {
    lines: FxHashMap<AccountId, DormantLine>,
    roots: FxHashMap<Tree, AccountId>,
    /// Where each class is listed: at home, among the borrowers, or both.
    listed: FxHashMap<ClassId, SmallVec<[(AccountId, Rank); 2]>>,
    stale_classes: BTreeSet<ClassId>,
    stale_accounts: BTreeSet<AccountId>,
}

impl Dormant {
    /// For a class that may have woken, changed its rank, or ended.
    pub(super) fn mark_class_stale(&mut self, class: ClassId) {
        if self.listed.contains_key(&class) {
            self.stale_classes.insert(class);
        }
    }

    /// For a class that may have to be listed.
    pub(super) fn mark_class_tried(&mut self, class: ClassId) {
        self.stale_classes.insert(class);
    }

    /// For an account whose standing may have changed.
    pub(super) fn mark_account_stale(&mut self, account: AccountId) {
        if self.lines.contains_key(&account) {
            self.stale_accounts.insert(account);
        }
    }

    /// Takes a stale class out of its lines. The caller lists it again if it still sleeps for room.
    pub(super) fn unlist_next_stale_class(&mut self) -> Option<ClassId> {
        let class = self.stale_classes.pop_first()?;
        for (leaf, rank) in self.listed.remove(&class).unwrap_or_default() {
            self.lines.entry(leaf).or_default().classes.remove((rank, class));
            self.stale_accounts.insert(leaf);
        }
        Some(class)
    }

    pub(super) fn list(&mut self, class: ClassId, leaf: AccountId, rank: Rank, measures: Measures) {
        self.lines.entry(leaf).or_default().classes.insert((rank, class), measures);
        self.listed.entry(class).or_default().push((leaf, rank));
        self.stale_accounts.insert(leaf);
    }

    pub(super) fn reorder_stale_accounts(&mut self, world: &World, ledger: &Ledger) {
        // A child has a higher id than its parent, and so comes first.
        while let Some(id) = self.stale_accounts.pop_last() {
            match ledger.accounts()[id].parent {
                Some(parent) => self.place(world, ledger, id, parent),
                None => drop(self.roots.insert(Tree::of(ledger, id), id)),
            }
        }
    }

    fn place(&mut self, world: &World, ledger: &Ledger, id: AccountId, parent: AccountId) {
        let line = self.lines.entry(id).or_default();
        let own = line.classes.first().map(|(rank, _)| rank);
        let below = line.children.first().map(|(turn, _)| turn);
        let turn = Turn::of(world, ledger, id, own, below);
        let least = line.classes.least().or(line.children.least());
        let old_turn = std::mem::replace(&mut line.turn, turn);
        if turn.is_none() {
            self.lines.remove(&id);
        }
        let siblings = &mut self.lines.entry(parent).or_default().children;
        if let Some(old_turn) = old_turn {
            siblings.remove((old_turn, id));
        }
        if let (Some(turn), Some(least)) = (turn, least) {
            siblings.insert((turn, id), least);
        }
        self.stale_accounts.insert(parent);
    }

    /// The first class of a tree whose measures are low enough, and that is accepted.
    pub(super) fn foremost(
        &self,
        tree: Tree,
        is_low: &impl Fn(&Measures) -> bool,
        accept: &impl Fn(ClassId) -> bool,
    ) -> Option<ClassId> {
        debug_assert!(self.stale_classes.is_empty() && self.stale_accounts.is_empty());
        self.foremost_below(*self.roots.get(&tree)?, is_low, accept)
    }

    fn foremost_below(
        &self,
        account: AccountId,
        is_low: &impl Fn(&Measures) -> bool,
        accept: &impl Fn(ClassId) -> bool,
    ) -> Option<ClassId> {
        let line = self.lines.get(&account)?;
        let own = line.classes.find(is_low, &mut |(_, class)| accept(class).then_some(class));
        own.or_else(|| {
            line.children.find(is_low, &mut |(_, child)| self.foremost_below(child, is_low, accept))
        })
    }
}
