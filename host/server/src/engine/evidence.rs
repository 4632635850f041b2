//! What nodes have proved, and with which TPM.

use std::collections::BTreeMap;
use std::sync::Arc;

use heddle_claims::Claims;
use heddle_core::Time;

use super::Engine;
use crate::error::{Error, Result};
use crate::model::{Enrolment, StoredClaims};

impl Engine {
    /// Takes claims that were verified at `at`.
    pub(crate) fn take_evidence(&mut self, name: &str, claims: Claims, at: Time) -> Result<()> {
        let id = self.node_id(name)?;
        if self.model.nodes.get(name).is_some_and(|node| node.is_lost) {
            return Err(Error::conflict(format!(
                "the node `{name}` is lost; it must heartbeat first"
            )));
        }
        let old = self.model.claims.get(name).map(|it| it.0.clone());
        let has_restarted = old
            .as_ref()
            .is_some_and(|it| (it.resets, it.restarts) != (claims.resets, claims.restarts));
        let same = old.filter(|old| **old == claims);
        let claims = same.clone().unwrap_or_else(|| Arc::new(claims));
        if !self.cluster.scheduler.submit_evidence(id, claims.clone(), at) {
            return Err(Error::conflict(
                "the node has been down, or has had newer evidence, since",
            ));
        }
        if same.is_none() {
            self.model.claims.insert(name, StoredClaims(claims));
        }
        self.activity += 1;
        let at = at.min(self.now());
        let standing = self.model.standings.edit(name);
        standing.at = at;
        standing.judgement.take_if(|_| has_restarted);
        Ok(())
    }

    pub(super) fn drop_evidence(&mut self, name: &str) {
        self.model.claims.remove(name);
        self.model.standings.remove(name);
    }

    pub(crate) fn enrolments(&self) -> BTreeMap<String, Enrolment> {
        BTreeMap::clone(&self.model.enrolments)
    }

    pub(crate) fn enrol(&mut self, by: &str, name: &str, enrolment: Enrolment) {
        self.audit(by, "node-enrolled", name, &enrolment.ek);
        self.model.enrolments.insert(name, enrolment);
    }

    /// The node loses its trust with it.
    pub(crate) fn unenrol(&mut self, by: &str, name: &str) -> Result<()> {
        let enrolment = self
            .model
            .enrolments
            .remove(name)
            .ok_or_else(|| Error::missing("enrolled node", name))?;
        self.cluster.scheduler.node(name).inspect(|id| self.cluster.scheduler.forget_evidence(*id));
        self.drop_evidence(name);
        self.audit(by, "node-unenrolled", name, enrolment.ek);
        Ok(())
    }
}
