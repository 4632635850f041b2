//! The order in which classes that are awake get their turn: down the queue tree by standing, then
//! by rank in the leaf. Each partition has a tree for its own work, and one more orders borrowers. In
//! that one, a partition that has a weight stands as a whole.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::Backlog;
use super::classes::Rank;
use super::siblings::{Positions, Siblings};
use crate::ids::{AccountId, ClassId, JobId, PartitionId};
use crate::ledger::{Ledger, Standing};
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
    pub(super) fn leaf_of(self, world: &World, ledger: &Ledger, shape: &Shape) -> AccountId {
        match self {
            Self::Home if world.orders_by_user(shape.needs.queue) => shape.home_account,
            Self::Home => ledger.accounts().of_queue(shape.home_account),
            Self::Away if ledger.has_borrower_weight(shape.needs.home) => {
                shape.loan_accounts.by_home
            }
            Self::Away => shape.loan_accounts.by_queue,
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
        ledger.accounts()[account].partition().map_or(Self::Away, Self::Home)
    }

    pub(super) fn side(self) -> Side {
        match self {
            Self::Home(_) => Side::Home,
            Self::Away => Side::Away,
        }
    }
}

/// An account's place among its siblings. The lowest goes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Turn {
    /// Set for a user, since priority comes first within a queue.
    priority: Option<Reverse<i32>>,
    standing: Standing,
    /// The job that it would serve. Of those that have never been served, the older goes first.
    job: JobId,
}

impl Turn {
    /// `own` is the account's first class, and `below` its first child. `None` if it has neither.
    pub(super) fn of(
        world: &World,
        ledger: &Ledger,
        account: AccountId,
        own: Option<Rank>,
        below: Option<Self>,
    ) -> Option<Self> {
        let job = own.map(|rank| rank.job).or(below.map(|turn| turn.job))?;
        let is_of_user = ledger.accounts()[account].user.is_some();
        Some(Self {
            priority: own.filter(|_| is_of_user).map(|rank| rank.priority),
            standing: ledger.accounts().standing(world, account),
            job,
        })
    }
}

/// One account's part of a tree.
#[derive(Default)]
struct Line {
    classes: BTreeSet<(Rank, ClassId)>,
    children: Siblings<Turn>,
    /// Whether it is in [`Lines::busy`].
    is_busy_root: bool,
}

#[derive(Default)]
pub(super) struct Lines {
    by_account: Vec<Line>,
    positions: Positions,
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

    /// The classes that stand in one tree, each with its leaf.
    fn all_in(&self, tree: Tree) -> Vec<(ClassId, AccountId)> {
        let roots = self.busy.iter().filter(|(busy, _)| *busy == tree);
        let mut accounts = Vec::from_iter(roots.map(|(_, root)| *root));
        let mut classes = Vec::new();
        while let Some(account) = accounts.pop() {
            let line = &self.by_account[account];
            classes.extend(line.classes.iter().map(|(_, class)| (*class, account)));
            accounts.extend(line.children.accounts());
        }
        classes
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
        let line = self.of(id);
        let own = line.classes.first().map(|(rank, _)| *rank);
        let below = line.children.first().map(|(turn, _)| *turn);
        let Some(parent) = ledger.accounts()[id].parent else {
            self.set_busy(Tree::of(ledger, id), id, own.is_some() || below.is_some());
            return;
        };
        // A parent has a lower id than its child, so it has a line too.
        let siblings = &mut self.by_account[parent].children;
        match Turn::of(world, ledger, id, own, below) {
            Some(turn) => siblings.set(&mut self.positions, id, turn),
            None => siblings.remove(&mut self.positions, id),
        }
    }
}

impl Backlog {
    pub(super) fn line_up(&mut self, world: &World, ledger: &Ledger, class: ClassId, side: Side) {
        if side == Side::Home {
            self.dormant.mark_class_stale(class);
        }
        self.line_up_in(
            world,
            ledger,
            class,
            side.leaf_of(world, ledger, self.classes[class].shape()),
        );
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

    /// Moves the classes of `home` that await their turn to borrow, if it has gained or lost a weight.
    pub(super) fn line_up_borrowers_again(
        &mut self,
        world: &World,
        ledger: &Ledger,
        home: PartitionId,
    ) {
        for (class, old_leaf) in self.lines.all_in(Tree::Away) {
            let shape = self.classes[class].shape();
            let leaf = Side::Away.leaf_of(world, ledger, shape);
            if shape.needs.home == home && leaf != old_leaf {
                self.line_up_in(world, ledger, class, leaf);
            }
        }
    }

    /// Follows a change in every account's standing.
    pub(super) fn reorder_all(&mut self, world: &World, ledger: &Ledger) {
        // A child has a higher id than its parent, and so comes first.
        for account in ledger.accounts().ids().rev() {
            self.dormant.mark_account_stale(account);
            self.lines.place(world, ledger, account);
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
