//! What a scheduler makes of work and evidence that it takes over.

use std::sync::Arc;
use std::time::Duration;

use heddle_core::sharing::{Grant, Plan, Slot};
use heddle_core::trust::{Admission, State, Verdict};
use heddle_core::{
    Config, Decision, JobSpec, NodeId, NodeSpec, ResumedRun, Scheduler, TaskId, TaskSpec, Time,
};

/// The node has two CPUs, and is in the partition `pool`.
fn one_node() -> (Scheduler, NodeId) {
    let mut scheduler = Scheduler::new(&Config::default()).unwrap();
    let mut node = NodeSpec::new("a");
    node.partition = "pool".into();
    node.resources.insert("cpu".into(), 2.into());
    let node = scheduler.add_node(&node).unwrap();
    (scheduler, node)
}

/// One task of one CPU, whose home is `default`.
fn job(name: &str) -> JobSpec {
    let mut task = TaskSpec::new("main", 1);
    task.resources.insert("cpu".into(), 1.into());
    JobSpec::new(name, vec![task])
}

/// Decides until nothing is left, under a policy that lends `pool` to `default`. Returns how many
/// plans it was asked for.
fn settle_at(scheduler: &mut Scheduler, seconds: u64) -> usize {
    scheduler.advance(Time::ZERO + Duration::from_secs(seconds));
    let mut plans = 0;
    loop {
        let decisions = scheduler.decide();
        if decisions.is_empty() {
            return plans;
        }
        for decision in decisions {
            if let Decision::Plan(request) = decision {
                let mut plan = Plan::default();
                plan.grants.push(Grant::new(1, vec![0]));
                scheduler.answer(request.id, Ok(plan));
                plans += 1;
            }
        }
    }
}

#[test]
fn a_loan_that_is_entered_again_has_the_policy_asked_although_its_view_is_the_same() {
    let (mut scheduler, node) = one_node();
    scheduler.install_policy(Slot::Cluster);
    let old_id = scheduler.submit(&job("guest")).unwrap();
    settle_at(&mut scheduler, 0);
    settle_at(&mut scheduler, 10);
    assert_eq!(scheduler.runs_on(node).len(), 1);

    scheduler.cancel(old_id);
    let mut recovery = scheduler.recover(Time::ZERO);
    let new_id = recovery.job(&job("guest"), |_, _| Some(Time::ZERO)).unwrap();
    recovery.run(TaskId::new(new_id, 0, 0), &ResumedRun::new(node, Time::ZERO)).unwrap();
    recovery.finish();
    assert_eq!(settle_at(&mut scheduler, 20), 1, "only a plan opens the lender again");
}

#[test]
fn a_verdict_is_dropped_with_evidence_from_before_its_node_went_down() {
    let (mut scheduler, node) = one_node();
    scheduler.install_trust_policy();
    scheduler.advance(Time::from_millis(5000));
    scheduler.node_down(node);

    let mut verdict = Verdict::default();
    verdict.level = 2;
    verdict.lifetime = Duration::from_secs(10);
    let mut recovery = scheduler.recover(Time::ZERO);
    recovery.evidence(node, Arc::default(), Time::ZERO, Some(verdict), true);
    recovery.finish();

    scheduler.node_up(node);
    settle_at(&mut scheduler, 3600);
    assert_eq!(scheduler.trust(node).state, State::Unknown);
}

#[test]
fn a_run_on_a_removed_node_is_refused() {
    let (mut scheduler, node) = one_node();
    scheduler.remove_node(node);
    let mut recovery = scheduler.recover(Time::ZERO);
    let id = recovery.job(&job("late"), |_, _| Some(Time::ZERO)).unwrap();
    let refusal = recovery.run(TaskId::new(id, 0, 0), &ResumedRun::new(node, Time::ZERO));
    assert_eq!(refusal.unwrap_err().to_string(), "a task runs on a node that has been removed");
}

#[test]
fn a_run_whose_nodes_evidence_is_awaited_is_evicted_only_when_the_wait_is_over() {
    let (mut scheduler, node) = one_node();
    scheduler.install_trust_policy();
    let mut spec = job("secret");
    spec.tasks[0].partition = Some("pool".into());
    let mut recovery = scheduler.recover(Time::ZERO);
    let id = recovery.job(&spec, |_, _| Some(Time::ZERO)).unwrap();
    recovery.run(TaskId::new(id, 0, 0), &ResumedRun::new(node, Time::ZERO)).unwrap();
    recovery.finish();
    scheduler.await_evidence(Time::from_millis(60_000));

    let mut is_evicted_at = |millis| {
        scheduler.advance(Time::from_millis(millis));
        let mut is_evicted = false;
        for _ in 0..5 {
            for decision in scheduler.decide() {
                match decision {
                    Decision::Admit(request) => {
                        scheduler
                            .answer_admission(request.id, Ok(Admission::Deny("unproved".into())));
                    }
                    Decision::Evict { .. } => is_evicted = true,
                    _ => {}
                }
            }
        }
        is_evicted
    };
    assert_eq!([0, 59_000, 60_000].map(&mut is_evicted_at), [false, false, true]);
}
