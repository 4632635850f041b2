//! Keeps a pod to the nodes that can meet its claims.

use heddle_grammar::Expr;
use heddle_server::embed::Hindrance;

use super::Lowering;
use super::neighbours::beside;
use crate::mirror::{MAX_NEEDS_OF_NAMESPACE, Need, Survey};
use crate::object::Kind;

/// The code of a pod that waits a moment while the nodes are compared with its claims.
pub(crate) const MATCHING: &str = "matching";

impl Lowering<'_> {
    /// `code` is for the reason if it has none.
    pub(super) fn survey(&self, need: &Need, code: &'static str) -> Result<&Survey, Hindrance> {
        match self.mirror.survey(need) {
            Some(survey) if survey.is_complete() => Ok(survey),
            Some(_) => Err(Hindrance {
                code: MATCHING,
                message: "the nodes are being compared with its claims".into(),
            }),
            None => Err(Hindrance {
                code,
                message: format!(
                    "it waits its turn, since the waiting pods' claims are of too many kinds; \
                     a namespace may have {MAX_NEEDS_OF_NAMESPACE}"
                ),
            }),
        }
    }

    pub(super) fn offer_clauses(&self, survey: &Survey) -> Vec<Expr> {
        if self.names_nodes {
            let mut nodes = Vec::from_iter(survey.offers.keys().map(|node| node.to_string()));
            nodes.sort();
            return vec![Expr::OneOf("node".into(), nodes)];
        }
        let mut clauses = vec![beside(survey.offer_tag.clone(), "node".into())];
        if !survey.supplies.is_empty() {
            clauses.push(!beside(survey.blocker_tag.clone(), "node".into()));
        }
        clauses
    }

    /// Refuses a pod for which Heddle would have to read a kind that it cannot.
    pub(super) fn check_listed(&self, kinds: &[Kind]) -> Result<(), Hindrance> {
        match kinds.iter().find_map(|kind| self.mirror.unlisted.get(kind)) {
            Some(cause) => Err(Hindrance { code: "unsupported", message: cause.clone() }),
            None => Ok(()),
        }
    }
}
