//! The driver's side of the sharing and trust policies: installing them, asking them, and their answers.

use std::sync::Arc;

use heddle_claims::Claims;

use super::Scheduler;
use crate::api::policy::{Answer, Question};
use crate::api::sharing::{self, Installation, Plan, Slot, View};
use crate::api::{Error, Time};
use crate::change::Changes;
use crate::ids::{NodeId, PartitionId, RequestId};
use crate::lending::ParsedInterests;
use crate::trust::{self, Admission, Trust, Verdict};
use crate::world::WorkClass;

/// Either kind.
impl Scheduler {
    /// Takes the answer to any kind of question, or the cause of the policy's failure.
    pub fn take_answer(
        &mut self,
        id: RequestId,
        question: &Question,
        answer: Result<Answer, String>,
    ) {
        match (answer, question) {
            (Ok(Answer::Plan(plan)), _) => self.answer(id, Ok(plan)),
            (Ok(Answer::Verdict(verdict)), _) => self.answer_appraisal(id, Ok(verdict)),
            (Ok(Answer::Admission(admission)), _) => self.answer_admission(id, Ok(admission)),
            (Err(cause), Question::Plan(_)) => self.answer(id, Err(cause)),
            (Err(cause), Question::Appraise(_)) => self.answer_appraisal(id, Err(cause)),
            (Err(cause), Question::Admit(_)) => self.answer_admission(id, Err(cause)),
        }
    }
}

/// The operator's data.
impl Scheduler {
    /// Sets or, with `None`, removes one key of the data that policies read and grants test.
    pub fn set_data(&mut self, key: &str, value: Option<&str>) -> Result<(), Error> {
        if self.world.set_data(key, value)? {
            self.lending.note_new_data();
            self.trust.note_new_data(&self.world);
        }
        Ok(())
    }

    /// Each key and its value, sorted by key.
    pub fn data(&self) -> impl Iterator<Item = (&str, &str)> {
        self.world.data()
    }
}

/// Sharing.
impl Scheduler {
    /// Says that a new policy, or a new config, is in `slot`. Its lenders start no loan until it
    /// has answered, and what its forerunner still answers is dropped. It sees what WIT 0.1 shows.
    pub fn install_policy(&mut self, slot: Slot) {
        self.resume_policy(slot, Vec::new());
    }

    /// The same for a policy that was in `slot` before a restart, with its [`Self::policy_state`].
    pub fn resume_policy(&mut self, slot: Slot, state: Vec<u8>) {
        self.lending.install_policy(slot, ParsedInterests::default(), state, None);
    }

    /// The same for a policy that says what it must see. It is refused if one of its tests is wrong.
    pub fn install_sharing(&mut self, slot: Slot, installation: Installation) -> Result<(), Error> {
        let Installation { interests, state, state_from } = installation;
        let interests = self.take_up_interests(&interests)?;
        self.lending.install_policy(slot, interests, state, state_from);
        Ok(())
    }

    /// Succeeds if [`Self::install_sharing`] would take them.
    pub fn check_interests(&self, interests: &sharing::Interests) -> Result<(), Error> {
        ParsedInterests::new(&self.world, interests).map(drop)
    }

    fn take_up_interests(
        &mut self,
        interests: &sharing::Interests,
    ) -> Result<ParsedInterests, Error> {
        let parsed = ParsedInterests::new(&self.world, interests)?;
        if parsed.read_users() {
            self.show_users();
        }
        Ok(parsed)
    }

    /// The state that the next call of the policy in `slot` will get.
    pub fn policy_state(&self, slot: Slot) -> &[u8] {
        self.lending.policy_state(slot)
    }

    /// What is probably not meant in the last plan of the policy in `slot`, such as a grace that
    /// `max-grace` cuts, or a test of data that is not there.
    pub fn policy_warnings(&self, slot: Slot) -> Vec<String> {
        self.lending.policy_warnings(&self.world, slot)
    }

    /// Returns a partition to the cluster's policy.
    pub fn remove_policy(&mut self, partition: PartitionId) {
        self.lending.remove_policy(partition);
    }

    /// From now a loan needs only its lender's grant.
    pub fn remove_ceiling(&mut self) {
        self.lending.remove_ceiling(&mut self.world);
        self.follow_lending_news();
    }

    /// The partitions of which some grant lends whole nodes. A driver keeps these over a restart.
    pub fn whole_node_lenders(&self) -> Vec<PartitionId> {
        self.world.partition_ids().filter(|id| self.lending.lends_whole_nodes(*id)).collect()
    }

    /// For one of those, before its runs are entered. Its loans have their nodes whole until a plan has
    /// matched them, so that nothing starts beside them meanwhile.
    pub fn resume_whole_node_lender(&mut self, partition: PartitionId) {
        self.lending.resume_whole_nodes(partition);
    }

    /// Takes a policy's plan, or the cause of its failure. An answer to a request that is no longer
    /// open is dropped.
    pub fn answer(&mut self, request: RequestId, answer: Result<Plan, String>) {
        let Some(slot) = self.lending.close_request(request) else { return };
        if let Err(cause) = answer.and_then(|plan| self.adopt_plan(slot, &plan)) {
            let changes = self.lending.fail(&self.world, slot, cause);
            self.publish(changes);
        }
    }

    fn adopt_plan(&mut self, slot: Slot, plan: &Plan) -> Result<(), String> {
        let checked = self.lending.check_plan(&self.world, slot, plan)?;
        if checked.reads_users() {
            self.show_users();
        }
        let changes = self.lending.accept(&mut self.world, &mut self.ledger, slot, checked);
        self.publish(changes);
        self.follow_lending_news();
        Ok(())
    }

    pub(super) fn follow_lending_news(&mut self) -> bool {
        let changes = self.lending.follow_news(&self.world, &mut self.ledger, &mut self.evictions);
        let has_changes = !changes.is_empty();
        self.publish(changes);
        has_changes
    }

    /// Capacity, use, loans and demand, as the cluster's policy would see them now.
    pub fn overview(&mut self) -> View {
        self.update_demand();
        self.lending.view(&self.world, &self.ledger, Slot::Cluster, &ParsedInterests::default())
    }

    /// What a policy with these interests would see in `slot` now, apart from its state. The slot may
    /// be empty.
    pub fn view_for(&mut self, slot: Slot, interests: &sharing::Interests) -> Result<View, Error> {
        let interests = self.take_up_interests(interests)?;
        self.update_demand();
        Ok(self.lending.view(&self.world, &self.ledger, slot, &interests))
    }

    /// Returns true if loans have been matched anew, so that there may be work for holds and owners.
    pub(super) fn ask_sharing_policies(&mut self) -> bool {
        if self.lending.next_time().is_none_or(|time| time > self.now()) {
            return false;
        }
        self.update_demand();
        let changes = self.lending.ask_due_policies(&self.world, &self.ledger, &mut self.requests);
        self.publish(changes);
        self.follow_lending_news()
    }

    fn update_demand(&mut self) {
        self.lending.update_demand(&self.world, &mut self.ledger, |ledger, class| {
            self.backlog.describe(ledger, class)
        });
    }
}

/// Trust.
impl Scheduler {
    /// Says that a new trust policy, or a new config, is in force. It judges all stored evidence
    /// again. No new work starts on its forerunner's word, and running work stays until it answers.
    pub fn install_trust_policy(&mut self) {
        self.take_up_trust(&trust::Interests::default(), Vec::new());
    }

    /// The same for a policy that says what it must see and which work it keeps apart. Where a node
    /// runs several of its classes, all but that of the oldest run are evicted. It is refused if one of
    /// its tests is wrong.
    pub fn install_trust(&mut self, interests: &trust::Interests) -> Result<(), Error> {
        self.take_up_trust(interests, trust::parse_classes(interests)?);
        Ok(())
    }

    fn take_up_trust(&mut self, interests: &trust::Interests, classes: Vec<WorkClass>) {
        self.show_users();
        if self.world.set_work_classes(classes) {
            self.follow_users_and_classes();
        }
        self.trust.set_interests(interests);
        self.trust.forget_admissions(&mut self.world);
        for node in self.world.node_slots() {
            self.doubt_verdict(node);
            self.unreserve_around(node);
        }
        self.note_new_topology();
    }

    /// Stores claims that were verified at `at`, for the trust policy to judge. The node's last
    /// verdict stands until then, unless the claims show that it has restarted. Claims that are
    /// older than the stored ones are ignored, and give false.
    pub fn submit_evidence(&mut self, node: NodeId, claims: Arc<Claims>, at: Time) -> bool {
        let at = at.min(self.now());
        if self.trust.is_stale(node, at) {
            return false;
        }
        if self.trust.has_restarted(node, &claims) {
            self.forget_evidence(node);
        }
        self.trust.store_evidence(node, claims, at);
        true
    }

    /// Drops a node's evidence and verdict, and evicts at once the tasks that relied on them. No
    /// evidence from before now counts any more.
    pub fn forget_evidence(&mut self, node: NodeId) {
        if let Some(changes) = self.trust.forget_evidence(&self.world, node) {
            self.publish(changes);
            self.trust.disqualify_runs(&self.world, &mut self.ledger, &mut self.evictions, node);
        }
    }

    /// Takes the policy's verdict, or the cause of its failure. An answer about evidence that has
    /// been replaced, or from a policy that has, is dropped.
    pub fn answer_appraisal(&mut self, request: RequestId, answer: Result<Verdict, String>) {
        if let Some(node) = self.trust.appraised_node(request) {
            self.judge(node, answer);
        }
    }

    /// Takes the policy's answer, or the cause of its failure. A policy is a pure function, so a
    /// question on which it fails is not put to it again.
    pub fn answer_admission(&mut self, request: RequestId, answer: Result<Admission, String>) {
        let changes = self.trust.answer_admission(&mut self.world, request, answer);
        self.publish(changes);
    }

    /// Has a policy that judges by labels judge the node again. A new value does so by itself; this is
    /// for a driver that hides some attributes from the policy, when that changes.
    pub fn note_new_labels(&mut self, node: NodeId) {
        self.trust.note_new_labels(node);
    }

    /// Whether an answer to this request would still count.
    pub fn awaits_appraisal(&self, request: RequestId) -> bool {
        self.trust.appraised_node(request).is_some()
    }

    /// The trust that a node shows to new work.
    pub fn trust(&self, node: NodeId) -> &Trust {
        self.trust.shown(node)
    }

    /// Why a node has that trust: its verdict's reason, or why no verdict is in force.
    pub fn trust_reason(&self, node: NodeId) -> String {
        self.trust.reason(node)
    }

    pub(super) fn judge(&mut self, node: NodeId, answer: Result<Verdict, String>) {
        let changes = self.trust.judge(&self.world, node, answer);
        self.publish(changes);
    }

    pub(super) fn doubt_verdict(&mut self, node: NodeId) {
        let changes = self.trust.doubt_verdict(&self.world, node);
        self.publish(changes);
    }

    /// Lets verdicts expire, and asks what must be asked. Returns true if there are new questions,
    /// whose answers should come before anything else is decided.
    pub(super) fn ask_trust_policy(&mut self) -> bool {
        if !self.trust.has_policy() {
            return false;
        }
        // Appraisals come first, since evidence that arrives at the moment of expiry is in time.
        let appraisals = self.trust.ask_for_appraisals(&self.world, &mut self.requests);
        if self.ask(appraisals) {
            return true;
        }
        let changes = self.trust.expire_verdicts(&self.world);
        self.publish(changes);
        let admissions = self.trust.ask_for_admissions(&self.world, &mut self.requests);
        self.ask(admissions)
    }

    /// Returns whether there are any questions.
    fn ask(&mut self, questions: Changes) -> bool {
        let has_questions = !questions.is_empty();
        self.publish(questions);
        has_questions
    }
}
