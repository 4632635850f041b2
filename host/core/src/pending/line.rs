//! The order in which classes that are awake get their turn: down the queue tree by standing, then
//! by rank in the leaf. Each partition has a tree for its own work, and one more orders borrowers.

use std::collections::BTreeSet;

use super::Rank;
use crate::Scheduler;
use crate::ids::{AccountId, ClassId, JobId};

/// A queue's standing, then the age of the job that it would serve.
pub(super) type Turn = (u128, JobId);

#[derive(Default)]
pub(crate) struct Line {
    classes: BTreeSet<(Rank, ClassId)>,
    children: BTreeSet<(Turn, AccountId)>,
    /// Its entry in the parent's `children`.
    turn: Option<Turn>,
}

impl Scheduler {
    pub(crate) fn line_up_at_home(&mut self, class: ClassId) {
        let account = self.accounts.of_queue(self.pending.classes[class].shape().home_account);
        self.dormant.note_class(class);
        self.line_up(class, account);
    }

    pub(crate) fn line_up_to_borrow(&mut self, class: ClassId) {
        self.line_up(class, self.pending.classes[class].shape().loan_account);
    }

    fn line_up(&mut self, id: ClassId, account: AccountId) {
        self.leave_line(id);
        let class = &mut self.pending.classes[id];
        let (rank, _) = class.first();
        class.in_line = Some((account, rank));
        self.accounts.all[account].line.classes.insert((rank, id));
        self.reorder(account);
    }

    pub(crate) fn leave_line(&mut self, id: ClassId) {
        if let Some((account, rank)) = self.pending.classes[id].in_line.take() {
            self.accounts.all[account].line.classes.remove(&(rank, id));
            self.reorder(account);
        }
    }

    /// Follows a change of the class's first cohort.
    pub(super) fn keep_place_in_line(&mut self, id: ClassId) {
        self.dormant.note_class(id);
        let class = &self.pending.classes[id];
        if let Some((account, _)) = class.in_line.filter(|(_, rank)| *rank != class.first().0) {
            self.line_up(id, account);
        }
    }

    /// Follows a change in what an account uses or has in line.
    pub(crate) fn reorder(&mut self, mut id: AccountId) {
        loop {
            self.dormant.note_account(id);
            let Line { classes, children, turn: before } = &self.accounts[id].line;
            let own = classes.first().map(|(rank, _)| rank.job);
            let job = own.or_else(|| children.first().map(|((_, job), _)| *job));
            let Some(parent) = self.accounts[id].parent else {
                let partition = self.accounts[id].partition;
                let root = (partition.is_none(), partition, id);
                if job.is_some() {
                    self.busy_roots.insert(root)
                } else {
                    self.busy_roots.remove(&root)
                };
                return;
            };
            let (before, turn) = (*before, job.map(|job| (self.standing(id), job)));
            if turn != before {
                self.accounts.all[id].line.turn = turn;
                let siblings = &mut self.accounts.all[parent].line.children;
                before.inspect(|before| _ = siblings.remove(&(*before, id)));
                siblings.extend(turn.map(|turn| (turn, id)));
            }
            id = parent;
        }
    }

    /// The class whose turn it is at home, or with `to_borrow`, among borrowers.
    pub(crate) fn next_in_line(&self, to_borrow: bool) -> Option<ClassId> {
        let (.., root) = self.busy_roots.first().filter(|(borrows, ..)| *borrows == to_borrow)?;
        let mut line = &self.accounts[*root].line;
        while let Some((_, child)) = line.children.first() {
            line = &self.accounts[*child].line;
        }
        line.classes.first().map(|(_, class)| *class)
    }
}
