//! The order in which classes that are awake get their turn: down the queue tree by standing, then
//! by rank in the leaf. Each partition has a tree for its own work, and one more orders borrowers.

use std::collections::BTreeSet;

use super::Backlog;
use super::classes::Rank;
use crate::ids::{AccountId, ClassId, JobId, PartitionId};
use crate::ledger::Ledger;
use crate::work::Shape;
use crate::world::World;

/// A class gets its turn at home first, and if that fails, among the borrowers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Side {
    Home,
    Away,
}

impl Side {
    /// The leaf in which a shape stands on this side.
    pub(super) fn leaf_of(self, ledger: &Ledger, shape: &Shape) -> AccountId {
        match self {
            Self::Home => ledger.accounts().of_queue(shape.home_account),
            Self::Away => shape.loan_account,
        }
    }
}

/// Names one tree. They are served in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Tree {
    Home(PartitionId),
    Away,
}

impl Tree {
    pub(super) fn of(ledger: &Ledger, account: AccountId) -> Self {
        ledger.accounts()[account].partition.map_or(Self::Away, Self::Home)
    }

    pub(super) fn side(self) -> Side {
        match self {
            Self::Home(_) => Side::Home,
            Self::Away => Side::Away,
        }
    }
}

/// A queue's place among its siblings. The lowest goes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Turn {
    pub(super) standing: u128,
    /// The job that it would serve. Of equals, the older goes first.
    pub(super) job: JobId,
}

/// One account's part of a tree.
#[derive(Default)]
struct Line {
    classes: BTreeSet<(Rank, ClassId)>,
    children: BTreeSet<(Turn, AccountId)>,
    /// Its entry in the parent's `children`.
    turn: Option<Turn>,
    /// Whether it is in [`Lines::busy`].
    is_busy_root: bool,
}

impl Line {
    fn first_job(&self) -> Option<JobId> {
        let of_own_class = self.classes.first().map(|(rank, _)| rank.job);
        of_own_class.or_else(|| self.children.first().map(|(turn, _)| turn.job))
    }
}

#[derive(Default)]
pub(super) struct Lines {
    by_account: Vec<Line>,
    /// The trees in which some class stands, with their roots.
    busy: BTreeSet<(Tree, AccountId)>,
}

impl Lines {
    fn of(&mut self, account: AccountId) -> &mut Line {
        if self.by_account.len() <= account.index() {
            self.by_account.resize_with(account.index() + 1, Line::default);
        }
        &mut self.by_account[account]
    }

    pub(super) fn first_busy_tree(&self) -> Option<Tree> {
        self.busy.first().map(|(tree, _)| *tree)
    }

    /// The class whose turn it is, if the turn is on that side.
    pub(super) fn first(&self, side: Side) -> Option<ClassId> {
        let (_, root) = self.busy.first().filter(|(tree, _)| tree.side() == side)?;
        let mut line = &self.by_account[*root];
        while let Some((_, child)) = line.children.first() {
            line = &self.by_account[*child];
        }
        line.classes.first().map(|(_, class)| *class)
    }

    fn set_busy(&mut self, tree: Tree, root: AccountId, is_busy: bool) {
        if std::mem::replace(&mut self.of(root).is_busy_root, is_busy) == is_busy {
            return;
        }
        if is_busy {
            self.busy.insert((tree, root));
        } else {
            self.busy.remove(&(tree, root));
        }
    }

    /// Gives an account its place in its parent's line, which must follow.
    fn place(&mut self, world: &World, ledger: &Ledger, id: AccountId) {
        let job = self.of(id).first_job();
        let Some(parent) = ledger.accounts()[id].parent else {
            self.set_busy(Tree::of(ledger, id), id, job.is_some());
            return;
        };
        let turn = job.map(|job| Turn { standing: ledger.accounts().standing(world, id), job });
        let old_turn = std::mem::replace(&mut self.of(id).turn, turn);
        if old_turn == turn {
            return;
        }
        let siblings = &mut self.of(parent).children;
        if let Some(old_turn) = old_turn {
            siblings.remove(&(old_turn, id));
        }
        if let Some(turn) = turn {
            siblings.insert((turn, id));
        }
    }
}

impl Backlog {
    pub(super) fn line_up(&mut self, world: &World, ledger: &Ledger, class: ClassId, side: Side) {
        if side == Side::Home {
            self.dormant.mark_class_stale(class);
        }
        self.line_up_in(world, ledger, class, side.leaf_of(ledger, self.classes[class].shape()));
    }

    fn line_up_in(&mut self, world: &World, ledger: &Ledger, id: ClassId, leaf: AccountId) {
        self.leave_line(world, ledger, id);
        let class = &mut self.classes[id];
        let (rank, _) = class.first();
        class.in_line = Some((leaf, rank));
        self.lines.of(leaf).classes.insert((rank, id));
        self.reorder_queue(world, ledger, leaf);
    }

    pub(super) fn leave_line(&mut self, world: &World, ledger: &Ledger, id: ClassId) {
        if let Some((leaf, rank)) = self.classes[id].in_line.take() {
            self.lines.of(leaf).classes.remove(&(rank, id));
            self.reorder_queue(world, ledger, leaf);
        }
    }

    /// Follows a change of the class's first arrival.
    pub(super) fn keep_place_in_line(&mut self, world: &World, ledger: &Ledger, id: ClassId) {
        self.dormant.mark_class_stale(id);
        let class = &self.classes[id];
        if let Some((leaf, rank)) = class.in_line
            && rank != class.first().0
        {
            self.line_up_in(world, ledger, id, leaf);
        }
    }

    /// Follows a change in what a leaf uses or has in line.
    pub(super) fn reorder_queue(&mut self, world: &World, ledger: &Ledger, leaf: AccountId) {
        for account in ledger.accounts().chain(leaf) {
            self.dormant.mark_account_stale(account);
            self.lines.place(world, ledger, account);
        }
    }
}
