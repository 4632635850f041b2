//! What the scheduler makes of a driver that is slow, refuses, or answers late.

use std::time::Duration;

use heddle_core::sharing::{Grant, Plan, PlanRequest, Slot};
use heddle_core::{
    Config, Decision, JobSpec, NodeSpec, RunId, Scheduler, TaskSpec, TaskStatus, Time,
};

fn submit(scheduler: &mut Scheduler, name: &str, home: &str, count: u32) {
    let mut task = TaskSpec::new("main", count);
    task.partition = Some(home.into());
    task.resources.insert("cpu".into(), 1.into());
    scheduler.submit(&JobSpec::new(name, vec![task])).unwrap();
}

fn question(scheduler: &mut Scheduler) -> PlanRequest {
    let mut requests = scheduler.decide().into_iter().filter_map(|decision| match decision {
        Decision::Plan(request) => Some(*request),
        _ => None,
    });
    requests.next().expect("the policy is asked")
}

/// Partition 1 lends to partition 0, with no grace.
fn generous() -> Plan {
    let mut plan = Plan::default();
    plan.grants.push(Grant::new(1, vec![0]));
    plan
}

/// The runs that start, and those that are to be evicted.
fn decide(scheduler: &mut Scheduler) -> (Vec<RunId>, Vec<RunId>) {
    let (mut placed, mut evicted) = (Vec::new(), Vec::new());
    for decision in scheduler.decide() {
        match decision {
            Decision::Placed(place) => placed.push(place.run),
            Decision::Evict { run, .. } => evicted.push(run),
            _ => {}
        }
    }
    (placed, evicted)
}

/// Two tasks wait to borrow `pool`, which has room for both.
fn asking() -> (Scheduler, PlanRequest) {
    let mut scheduler = Scheduler::new(&Config::default()).unwrap();
    let mut node = NodeSpec::new("a");
    node.partition = "pool".into();
    node.resources.insert("cpu".into(), 2.into());
    scheduler.add_node(&node).unwrap();
    scheduler.install_policy(Slot::Cluster);
    submit(&mut scheduler, "guest", "default", 2);
    let request = question(&mut scheduler);
    (scheduler, request)
}

#[test]
fn a_refusal_moves_to_another_victim_whose_room_is_free_only_once_it_has_left() {
    let (mut scheduler, request) = asking();
    scheduler.answer(request.id, Ok(generous()));
    let [older, younger] = decide(&mut scheduler).0[..] else { panic!("both tasks borrow") };

    submit(&mut scheduler, "owner", "pool", 1);
    assert_eq!(decide(&mut scheduler), (vec![], vec![younger]));
    assert!(scheduler.refuse_eviction(younger));
    assert_eq!(decide(&mut scheduler), (vec![], vec![older]));

    scheduler.advance(Time::ZERO + Duration::from_secs(600));
    assert_eq!(decide(&mut scheduler), (vec![], vec![]));
    assert!(scheduler.evicted(older) && !scheduler.evicted(younger));
    assert_eq!(decide(&mut scheduler).0.len(), 1);
    assert!(!scheduler.finish(older), "a late report must not end the run that took its place");
}

#[test]
fn a_task_whose_plans_keep_falling_in_one_instant_pauses_for_a_second() {
    let (mut scheduler, request) = asking();
    let mut plan = generous();
    plan.grants[0].grace = Duration::from_secs(60);
    scheduler.answer(request.id, Ok(plan));
    let Some(Decision::Placed(guest)) = scheduler.decide().pop() else { panic!("a task borrows") };
    let holds_room = |scheduler: &mut Scheduler| {
        scheduler.decide().iter().any(|decision| matches!(decision, Decision::Held { .. }))
    };

    submit(&mut scheduler, "owner", "pool", 1);
    for _ in 0..64 {
        assert!(holds_room(&mut scheduler));
        scheduler.drain_node(guest.node);
        scheduler.decide();
        scheduler.node_up(guest.node);
    }
    assert!(!holds_room(&mut scheduler));
    assert_eq!(scheduler.next_wake(), Some(Time::from_millis(1000)));
    scheduler.advance(Time::from_millis(1000));
    assert!(holds_room(&mut scheduler));
}

#[test]
fn a_replaced_policys_answer_is_dropped() {
    let (mut scheduler, stale) = asking();
    scheduler.install_policy(Slot::Cluster);
    let fresh = question(&mut scheduler);
    scheduler.answer(stale.id, Ok(generous()));
    assert_eq!(decide(&mut scheduler).0.len(), 0);
    scheduler.answer(fresh.id, Ok(generous()));
    assert_eq!(decide(&mut scheduler).0.len(), 2);
}

#[test]
fn a_policy_gets_its_state_back_at_the_time_that_it_asked_for() {
    let (mut scheduler, request) = asking();
    let (mut plan, later) = (Plan::default(), Time::from_millis(90_000));
    (plan.state, plan.ask_again) = (vec![7], Some(later));
    scheduler.answer(request.id, Ok(plan));
    for millis in [0, 1000] {
        scheduler.advance(Time::from_millis(millis));
        assert_eq!(scheduler.decide(), []);
    }
    assert_eq!(scheduler.next_wake(), Some(later));
    scheduler.advance(later);
    assert_eq!(question(&mut scheduler).view.state, [7]);
}

#[test]
fn each_fault_in_a_row_doubles_the_pause() {
    let (mut scheduler, mut request) = asking();
    for millis in [1000, 3000, 7000] {
        scheduler.answer(request.id, Err("it trapped".into()));
        scheduler.decide();
        assert_eq!(scheduler.next_wake(), Some(Time::from_millis(millis)));
        scheduler.advance(Time::from_millis(millis));
        request = question(&mut scheduler);
    }
}

fn one_node(cpus: u32) -> (Scheduler, heddle_core::NodeId) {
    let (mut scheduler, mut node) =
        (Scheduler::new(&Config::default()).unwrap(), NodeSpec::new("a"));
    node.resources.insert("cpu".into(), cpus.into());
    let node = scheduler.add_node(&node).unwrap();
    (scheduler, node)
}

#[test]
fn an_occupant_takes_room_until_it_leaves() {
    let ((mut scheduler, node), cpu) = (one_node(2), [("cpu".to_owned(), 1.into())].into());
    let occupant = scheduler.occupy(node, &cpu, &[]).unwrap();
    submit(&mut scheduler, "own", "default", 2);
    assert_eq!(decide(&mut scheduler).0.len(), 1);
    assert!(scheduler.occupy(node, &cpu, &[]).is_err());
    assert_eq!(scheduler.overview().partitions[0].used[0], 2000);
    scheduler.vacate(occupant);
    assert_eq!(decide(&mut scheduler).0.len(), 1);
}

#[test]
fn an_occupant_is_counted_whether_it_comes_before_or_after_the_count() {
    for (require, is_there_first) in
        [("count(all/db, node) == 0", true), ("count(all/db, node) > 0", false)]
    {
        let (mut scheduler, node) = one_node(2);
        let occupy =
            |it: &mut Scheduler| it.occupy(node, &Default::default(), &["db".into()]).unwrap();
        let first = is_there_first.then(|| occupy(&mut scheduler));
        let mut task = TaskSpec::new("main", 1);
        task.require =
            Some(heddle_grammar::parse(require, heddle_grammar::Dialect::Native).unwrap().into());
        scheduler.submit(&JobSpec::new("own", vec![task])).unwrap();
        assert_eq!(decide(&mut scheduler).0, [], "{require}");
        match first {
            Some(occupant) => scheduler.vacate(occupant),
            None => _ = occupy(&mut scheduler),
        }
        assert_eq!(decide(&mut scheduler).0.len(), 1, "{require}");
    }
}

#[test]
fn a_refused_job_uses_up_no_resource_name() {
    let mut scheduler = Scheduler::new(&Config::default()).unwrap();
    submit(&mut scheduler, "job", "default", 1);
    let id = scheduler.job("job").unwrap();
    let mut task = TaskSpec::new("main", 1);
    task.resources.insert("licence".into(), 1.into());
    let mut job = JobSpec::new("job", vec![task]);
    assert!(scheduler.submit(&job).is_err(), "its name is taken");
    assert!(scheduler.update_job(id, &job).is_err(), "its request cannot change");

    job.tasks[0].partition = Some("nowhere".into());
    assert!(scheduler.check_job(&job).is_err());
    assert!(scheduler.reconcile(&job, |_, _| TaskStatus::Finished).is_err());
    assert_eq!(Vec::from_iter(scheduler.resource_names()), ["cpu", "memory", "gpu"]);
}

#[test]
fn the_timers_of_a_task_that_can_never_start_come_to_an_end() {
    let (mut scheduler, _) = one_node(1);
    scheduler.add_node(&NodeSpec::new("b")).unwrap();
    submit(&mut scheduler, "job", "default", 2);
    for _ in 0..200 {
        scheduler.decide();
        let Some(time) = scheduler.next_wake() else { return };
        scheduler.advance(time);
    }
    panic!("it still asks to be woken, at {}", scheduler.now());
}
