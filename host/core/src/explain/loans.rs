//! Puts into words why a lender does not lend to a task, and what would change that.

use heddle_grammar::Expr;
use heddle_units::format_duration;

use super::Reason;
use super::wording::Wording;
use crate::api::{GrantTests, one_line};
use crate::ledger::{GrantPart, Layer};
use crate::lending::LoanRefusal;

fn policy(layer: Layer) -> &'static str {
    match layer {
        Layer::Own => "the policy",
        Layer::Ceiling => "the ceiling",
    }
}

impl Wording<'_> {
    /// Such as "the ceiling's grant `nights`", and one clause of one of its tests.
    fn quote(
        &self,
        id: GrantPart,
        test: fn(&GrantTests) -> Option<&Expr>,
        clause: usize,
    ) -> (String, &Expr) {
        let (name, clause) = self.lending.quote(id, test, clause);
        let mut grant =
            if id.layer == Layer::Own { "the grant" } else { "the ceiling's grant" }.to_owned();
        if !name.is_empty() {
            grant += &format!(" `{}`", one_line(name));
        }
        (grant, clause)
    }

    pub(super) fn node_not_lent(&self, id: GrantPart, clause: usize) -> String {
        let (grant, clause) = self.quote(id, |tests| tests.nodes.as_deref(), clause);
        format!("{grant} lends only nodes with `{}`", one_line(&clause.to_string()))
    }

    pub(super) fn other_tenant(&self) -> String {
        if self.probe.tenant().is_whole {
            "only whole nodes are lent, and the node has another partition's work".to_owned()
        } else {
            "the node is lent whole to another partition".to_owned()
        }
    }

    pub(super) fn no_grant(&self) -> String {
        let home = self.shape.needs.home;
        let (layer, words) = self.lending.refusal(self.partition, home);
        match words {
            Some(words) => format!("{} does not lend it: {}", policy(layer), one_line(words)),
            None => format!(
                "{} does not lend it to `{}`",
                policy(layer),
                self.world.partition_name(home)
            ),
        }
    }

    pub(super) fn loan_refusal(&self, refusal: LoanRefusal) -> (Reason, String) {
        match refusal {
            LoanRefusal::Closed => (Reason::PolicyFault, self.closed()),
            LoanRefusal::OtherQueues(layer) => {
                (Reason::NotLent, format!("{} lends it to other queues only", policy(layer)))
            }
            LoanRefusal::OtherJobs(id, clause) => {
                let (grant, clause) = self.quote(id, |tests| tests.jobs.as_deref(), clause);
                let clause = one_line(&clause.to_string());
                (Reason::NotLent, format!("{grant} lends only to jobs with `{clause}`"))
            }
            LoanRefusal::NotNow(id, clause) => (Reason::NotLent, self.not_now(id, clause)),
            LoanRefusal::LenderNotAccepted => {
                (Reason::BorrowFrom, "it is not in the task's `borrow-from`".into())
            }
            LoanRefusal::GraceTooShort(grace) => {
                let grace = format_duration(grace);
                let least = format_duration(self.shape.borrowing.min_grace);
                let detail = format!(
                    "the grant's grace of {grace} is below the task's `min-grace` of {least}"
                );
                (Reason::MinGrace, detail)
            }
            LoanRefusal::NotBefore(time) => {
                (Reason::LoanWait, format!("the grant's wait ends at {time}"))
            }
            LoanRefusal::Full(layer, resource) => {
                let whose = if layer == Layer::Own { "grant" } else { "ceiling" };
                let detail =
                    format!("the {whose}'s limit leaves less than {}", self.requested(resource));
                (Reason::GrantLimit, detail)
            }
        }
    }

    fn closed(&self) -> String {
        match self.lending.fault(self.partition) {
            (Layer::Own, Some(cause)) => format!("its policy has failed: {}", one_line(cause)),
            (Layer::Own, None) => "no policy has answered for it yet".to_owned(),
            (Layer::Ceiling, Some(cause)) => format!("the ceiling has failed: {}", one_line(cause)),
            (Layer::Ceiling, None) => "the ceiling has not answered yet".to_owned(),
        }
    }

    fn not_now(&self, id: GrantPart, clause: usize) -> String {
        let (grant, clause) = self.quote(id, |tests| tests.when.as_deref(), clause);
        let mut keys = Vec::from_iter(clause.tests().into_iter().filter_map(Expr::key));
        keys.sort_unstable();
        keys.dedup();
        let mut words = format!("{grant} holds only when `{clause}`");
        for key in keys {
            words += &format!(", and `{key}` is {}", self.world.datum(key).unwrap_or("not set"));
        }
        one_line(&words)
    }

    pub(super) fn lend_the_node(&self, id: GrantPart) -> String {
        let lender = self.world.partition_name(self.partition);
        format!("have {} lend more of the nodes of `{lender}`", policy(id.layer))
    }

    pub(super) fn get_a_grant(&self) -> String {
        let (layer, _) = self.lending.refusal(self.partition, self.shape.needs.home);
        self.get_a_loan(LoanRefusal::OtherQueues(layer))
    }

    pub(super) fn get_a_loan(&self, refusal: LoanRefusal) -> String {
        let lender = self.world.partition_name(self.partition);
        match refusal {
            LoanRefusal::Closed => match self.lending.fault(self.partition) {
                (Layer::Own, _) => format!("give `{lender}` a working policy that lends it"),
                (Layer::Ceiling, _) => "load a ceiling that works".to_owned(),
            },
            LoanRefusal::OtherQueues(layer) => {
                let queue = &self.world.queues()[self.shape.needs.queue].path;
                let home = self.world.partition_name(self.shape.needs.home);
                format!("have {} lend `{lender}` to the queue `{queue}` of `{home}`", policy(layer))
            }
            LoanRefusal::OtherJobs(id, clause) => {
                let (_, clause) = self.quote(id, |tests| tests.jobs.as_deref(), clause);
                format!("make the job meet `{}`", one_line(&clause.to_string()))
            }
            LoanRefusal::NotNow(id, clause) => {
                let (_, clause) = self.quote(id, |tests| tests.when.as_deref(), clause);
                format!("wait until `{}`", one_line(&clause.to_string()))
            }
            LoanRefusal::LenderNotAccepted => format!("add `{lender}` to `borrow-from`"),
            LoanRefusal::GraceTooShort(grace) => {
                format!("lower `min-grace` to {}", format_duration(grace))
            }
            LoanRefusal::NotBefore(time) => format!("wait until {time}"),
            LoanRefusal::Full(layer, _) => {
                format!("have {} lend more of `{lender}`", policy(layer))
            }
        }
    }
}
