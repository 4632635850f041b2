//! What `Scheduler::reconcile` keeps of a job, and what it ends.

use std::time::Duration;

use heddle_core::sharing::{Grant, Plan, Slot};
use heddle_core::{
    Config, Decision, Error, EvictionReason, JobSpec, NodeId, NodeSpec, Outcome, QueueConfig,
    Reconciled, ResumedRun, RunId, Scheduler, TaskId, TaskSpec, TaskStatus, Time,
};

use self::Event::{Ended, Evict, Held, Notice, Placed, Released, Reserved, Unreserved};

/// The part of a [`Decision`] that these tests compare.
#[derive(Debug, PartialEq)]
enum Event {
    Placed(TaskId),
    Ended(RunId, Outcome),
    Notice(RunId, Time),
    Reprieved(RunId),
    Evict(RunId, EvictionReason),
    Held(TaskId),
    Released(TaskId),
    Reserved(TaskId),
    Unreserved(TaskId),
}

/// One node of four CPUs. Priority evicts after 15 seconds, and a task reserves after 300.
struct Cluster {
    scheduler: Scheduler,
    node: NodeId,
    /// What the sharing policy answers.
    grants: Vec<Grant>,
}

impl Cluster {
    fn new() -> Self {
        Self::with_node_in("default")
    }

    /// The node is lent to `default`, with a grace of a minute.
    fn lending() -> Self {
        let mut cluster = Self::with_node_in("pool");
        cluster.grants.push(Grant::new(1, vec![0]));
        cluster.grants[0].grace = Duration::from_secs(60);
        cluster.scheduler.install_policy(Slot::Cluster);
        cluster
    }

    fn with_node_in(partition: &str) -> Self {
        let mut queue = QueueConfig::new("default");
        queue.preempt = Some(true);
        queue.max_running_jobs = Some(10);
        let mut config = Config::default();
        config.queues.push(queue);
        let mut scheduler = Scheduler::new(&config).unwrap();
        let mut node = NodeSpec::new("a");
        node.partition = partition.into();
        node.resources.insert("cpu".into(), 4.into());
        let node = scheduler.add_node(&node).unwrap();
        Self { scheduler, node, grants: Vec::new() }
    }

    /// Decides until nothing is left.
    fn settle_at(&mut self, seconds: u64) -> Vec<Event> {
        self.scheduler.advance(at(seconds));
        let mut events = Vec::new();
        loop {
            let decisions = self.scheduler.decide();
            self.scheduler.audit().unwrap();
            if decisions.is_empty() {
                return events;
            }
            for decision in decisions {
                events.extend(self.take(decision));
            }
        }
    }

    fn take(&mut self, decision: Decision) -> Option<Event> {
        match decision {
            Decision::Placed(placed) => Some(Placed(placed.task)),
            Decision::Ended { run, outcome, .. } => Some(Ended(run, outcome)),
            Decision::Notice { run, due, .. } => Some(Notice(run, due)),
            Decision::Reprieved { run, .. } => Some(Event::Reprieved(run)),
            Decision::Evict { run, reason, .. } => Some(Evict(run, reason)),
            Decision::Held { task, .. } => Some(Held(task)),
            Decision::Released { task, .. } => Some(Released(task)),
            Decision::Reserved { task, .. } => Some(Reserved(task)),
            Decision::Unreserved { task, .. } => Some(Unreserved(task)),
            Decision::Plan(request) => {
                let mut plan = Plan::default();
                plan.grants = self.grants.clone();
                self.scheduler.answer(request.id, Ok(plan));
                None
            }
            other => panic!("no test leads to {other:?}"),
        }
    }

    /// Returns the job's first task.
    fn submit(&mut self, spec: &JobSpec) -> TaskId {
        TaskId::new(self.scheduler.submit(spec).unwrap(), 0, 0)
    }

    /// Submits a job at the start, and returns its first task and its runs.
    fn start<const RUNS: usize>(&mut self, spec: &JobSpec) -> (TaskId, [RunId; RUNS]) {
        let earlier_runs = self.runs().len();
        let task = self.submit(spec);
        self.settle_at(0);
        (task, self.runs()[earlier_runs..].try_into().unwrap())
    }

    /// The oldest first.
    fn runs(&self) -> Vec<RunId> {
        let mut runs = self.scheduler.runs_on(self.node).to_vec();
        runs.sort_unstable();
        runs
    }

    fn running(&self, id: Option<RunId>) -> TaskStatus {
        let mut run = ResumedRun::new(self.node, Time::ZERO);
        run.id = id;
        TaskStatus::Running(run)
    }

    /// `tasks` has those of the first group, then those of the next.
    fn try_reconcile(&mut self, spec: &JobSpec, tasks: &[TaskStatus]) -> Result<Reconciled, Error> {
        let outcome = self.scheduler.reconcile(spec, |group, index| {
            let earlier: u32 = spec.tasks[..group as usize].iter().map(|task| task.count).sum();
            tasks[(earlier + index) as usize].clone()
        });
        self.scheduler.audit().unwrap();
        outcome
    }

    fn reconcile(&mut self, spec: &JobSpec, tasks: &[TaskStatus]) -> Reconciled {
        self.try_reconcile(spec, tasks).unwrap()
    }
}

const PENDING: TaskStatus = TaskStatus::Pending(Time::ZERO);

fn at(seconds: u64) -> Time {
    Time::ZERO + Duration::from_secs(seconds)
}

fn group(name: &str, count: u32, cpus: u32) -> TaskSpec {
    let mut group = TaskSpec::new(name, count);
    group.resources.insert("cpu".into(), cpus.into());
    group
}

fn job(name: &str, count: u32, cpus: u32) -> JobSpec {
    JobSpec::new(name, vec![group("main", count, cpus)])
}

fn gang(count: u32) -> JobSpec {
    let mut spec = job("gang", count, 1);
    spec.gang = true;
    spec
}

/// One task that evicts the others.
fn urgent(cpus: u32) -> JobSpec {
    let mut spec = job("urgent", 1, cpus);
    spec.priority = 1;
    spec
}

fn tagged(mut spec: JobSpec) -> JobSpec {
    spec.tags.push("new".into());
    spec
}

fn sibling(task: TaskId, index: u32) -> TaskId {
    TaskId::new(task.job, task.group, index)
}

#[test]
fn a_new_job_is_entered_with_its_runs_although_its_queue_is_stopped() {
    let mut cluster = Cluster::new();
    cluster.scheduler.set_queue_stopped("default", true).unwrap();
    let tasks = [TaskStatus::Finished, cluster.running(None), PENDING];
    let entered = cluster.reconcile(&job("new", 3, 1), &tasks);
    assert_eq!(cluster.scheduler.job("new"), Some(entered.job));
    assert_eq!(entered.runs, [(TaskId::new(entered.job, 0, 1), cluster.runs()[0])]);
    assert_eq!(cluster.settle_at(0), [Placed(TaskId::new(entered.job, 0, 2))]);
}

#[test]
fn a_job_and_its_runs_keep_their_ids() {
    let mut cluster = Cluster::new();
    let (task, [run]) = cluster.start(&job("job", 1, 1));
    for spec in [job("job", 1, 1), tagged(job("job", 1, 1)), job("job", 1, 3)] {
        let kept = cluster.reconcile(&spec, &[cluster.running(Some(run))]);
        assert_eq!((kept.job, kept.runs), (task.job, vec![(task, run)]));
        assert_eq!(cluster.scheduler.used_on(cluster.node), spec.tasks[0].resources);
        assert_eq!(cluster.settle_at(0), []);
    }
}

#[test]
fn an_unchanged_job_gives_the_scheduler_nothing_to_do() {
    let mut cluster = Cluster::lending();
    let (_, [run]) = cluster.start(&job("job", 2, 3));
    cluster.settle_at(10);
    cluster.reconcile(&job("job", 2, 3), &[cluster.running(Some(run)), PENDING]);
    // That is when the pending task is overdue.
    assert_eq!(cluster.scheduler.next_wake(), Some(at(300)));
    assert_eq!(cluster.scheduler.decide(), []);
}

#[test]
fn runs_go_on_under_another_group_and_index() {
    let mut cluster = Cluster::new();
    let (task, [first, second]) = cluster.start(&job("job", 2, 1));
    let spec = JobSpec::new("job", vec![group("head", 1, 1), group("main", 2, 1)]);
    let tasks = [cluster.running(Some(second)), PENDING, cluster.running(Some(first))];
    let kept = cluster.reconcile(&spec, &tasks);
    assert_eq!(kept.runs, [(task, second), (TaskId::new(task.job, 1, 1), first)]);
    assert_eq!(cluster.settle_at(0), [Placed(TaskId::new(task.job, 1, 0))]);

    cluster.scheduler.lose(first);
    let again = Placed(TaskId::new(task.job, 1, 1));
    assert_eq!(cluster.settle_at(1), [Ended(first, Outcome::Lost), again]);
}

#[test]
fn a_run_that_is_left_out_ends_and_its_room_is_used() {
    let mut cluster = Cluster::new();
    let (_, [kept, dropped]) = cluster.start(&job("job", 2, 2));
    let (waiting, []) = cluster.start(&job("waiting", 1, 2));
    cluster.reconcile(&job("job", 1, 2), &[cluster.running(Some(kept))]);
    assert_eq!(cluster.settle_at(0), [Ended(dropped, Outcome::Cancelled), Placed(waiting)]);
}

#[test]
fn an_id_counts_only_once_and_only_in_its_own_job() {
    let mut cluster = Cluster::new();
    let (_, [foreign]) = cluster.start(&job("other", 1, 1));
    let (_, [own]) = cluster.start(&job("job", 1, 1));
    let tasks = [own, own, foreign].map(|id| cluster.running(Some(id)));
    let kept = cluster.reconcile(&job("job", 3, 1), &tasks);
    assert_eq!(cluster.runs(), [foreign, own, kept.runs[1].1, kept.runs[2].1]);
    assert_eq!(cluster.settle_at(0), []);
}

#[test]
fn a_run_gets_a_new_id_if_its_job_becomes_a_gang() {
    let mut cluster = Cluster::new();
    let (_, [old]) = cluster.start(&job("gang", 1, 1));
    let entered = cluster.reconcile(&gang(1), &[cluster.running(Some(old))]);
    assert_eq!(cluster.settle_at(0), [Ended(old, Outcome::Cancelled)]);
    assert_eq!(cluster.runs(), [entered.runs[0].1]);
}

#[test]
fn a_job_whose_tasks_have_all_finished_ends() {
    let mut cluster = Cluster::new();
    let (_, [run]) = cluster.start(&job("live", 2, 3));
    for name in ["live", "new"] {
        cluster.reconcile(&job(name, 2, 3), &[TaskStatus::Finished, TaskStatus::Finished]);
        assert_eq!(cluster.scheduler.job(name), None);
    }
    assert_eq!(cluster.settle_at(0), [Ended(run, Outcome::Cancelled)]);
    assert!(cluster.scheduler.is_at_rest());
}

#[test]
fn a_refusal_changes_nothing() {
    let mut cluster = Cluster::new();
    let (_, [run]) = cluster.start(&job("job", 1, 4));
    cluster.start::<0>(&urgent(4));
    let before = cluster.scheduler.overview();

    let mut with_new_resource = job("job", 1, 4);
    with_new_resource.tasks[0].resources.insert("disks".into(), 1.into());
    for spec in [job("job", 2, 3), with_new_resource, job("new", 1, 1), urgent(4)] {
        let outcome =
            cluster.try_reconcile(&spec, &[cluster.running(Some(run)), cluster.running(None)]);
        assert!(matches!(outcome, Err(Error::InUse(_))), "{outcome:?}");
        assert_eq!(cluster.scheduler.overview(), before);
        assert_eq!(cluster.settle_at(0), []);
    }
    assert_eq!(cluster.scheduler.job("new"), None);
    assert_eq!(cluster.settle_at(15), [Evict(run, EvictionReason::Priority)]);
}

#[test]
fn a_victim_keeps_its_notice() {
    for spec in [job("victim", 1, 4), tagged(job("victim", 1, 4)), job("victim", 1, 3)] {
        let mut cluster = Cluster::new();
        let (_, [run]) = cluster.start(&job("victim", 1, 4));
        cluster.start::<0>(&urgent(4));
        cluster.settle_at(10);
        cluster.reconcile(&spec, &[cluster.running(Some(run))]);
        assert_eq!(cluster.settle_at(10), []);
        assert_eq!(cluster.settle_at(15), [Evict(run, EvictionReason::Priority)]);
    }
}

#[test]
fn a_victim_that_has_shrunk_out_of_the_way_is_reprieved() {
    let mut cluster = Cluster::new();
    let (_, [run]) = cluster.start(&job("victim", 1, 4));
    let (task, []) = cluster.start(&urgent(2));
    cluster.reconcile(&job("victim", 1, 2), &[cluster.running(Some(run))]);
    assert_eq!(cluster.settle_at(1), [Released(task), Placed(task), Event::Reprieved(run)]);
}

#[test]
fn a_loan_stays_under_its_grant_and_its_lender_stays_open() {
    let mut cluster = Cluster::lending();
    let (task, [run]) = cluster.start(&job("guest", 1, 1));
    cluster.reconcile(&tagged(job("guest", 2, 1)), &[cluster.running(Some(run)), PENDING]);
    // The next plan is not due for a second, so this loan rests on the last one.
    assert_eq!(cluster.settle_at(0), [Placed(sibling(task, 1))]);
    assert_eq!(cluster.settle_at(10), []);
}

#[test]
fn a_loan_keeps_its_grace_and_its_recall() {
    for spec in [job("guest", 1, 1), tagged(job("guest", 1, 1)), job("guest", 1, 2)] {
        let mut cluster = Cluster::lending();
        let (_, [run]) = cluster.start(&job("guest", 1, 1));
        cluster.reconcile(&spec, &[cluster.running(Some(run))]);
        cluster.grants.clear();
        assert_eq!(cluster.settle_at(10), [Notice(run, at(70))]);

        cluster.reconcile(&job("guest", 1, 1), &[cluster.running(Some(run))]);
        assert_eq!(cluster.settle_at(20), []);
        assert_eq!(cluster.settle_at(70), [Evict(run, EvictionReason::Recall)]);
    }
}

#[test]
fn a_loan_that_outgrows_its_grant_is_recalled() {
    let mut cluster = Cluster::lending();
    cluster.grants[0].limit.push((0, 2000));
    let (_, [run]) = cluster.start(&job("guest", 1, 2));
    cluster.reconcile(&job("guest", 1, 3), &[cluster.running(Some(run))]);
    assert_eq!(cluster.settle_at(10), [Notice(run, at(70))]);
}

#[test]
fn a_member_that_joins_a_gang_under_notice_leaves_with_it() {
    let mut cluster = Cluster::new();
    let (_, [first, second]) = cluster.start(&gang(2));
    cluster.start::<0>(&urgent(4));
    cluster.settle_at(10);
    let tasks = [Some(first), Some(second), None].map(|id| cluster.running(id));
    let (_, third) = cluster.reconcile(&gang(3), &tasks).runs[2];
    assert_eq!(cluster.settle_at(10), [Notice(third, at(15))]);
    let evictions = [first, second, third].map(|run| Evict(run, EvictionReason::Priority));
    assert_eq!(cluster.settle_at(15), evictions);
}

#[test]
fn a_member_that_joins_a_gang_is_not_told_of_a_recall_whose_cause_has_left() {
    let mut cluster = Cluster::lending();
    let (_, [covered, uncovered]) = cluster.start(&gang(2));
    cluster.grants[0].limit.push((0, 1000));
    assert_eq!(cluster.settle_at(10), [Notice(covered, at(70)), Notice(uncovered, at(70))]);

    cluster.reconcile(&gang(2), &[cluster.running(Some(covered)), cluster.running(None)]);
    let events = [Ended(uncovered, Outcome::Cancelled), Event::Reprieved(covered)];
    assert_eq!(cluster.settle_at(10), events);
}

#[test]
fn a_gang_that_has_lost_a_run_is_evicted() {
    let mut cluster = Cluster::new();
    let (_, [kept, lost]) = cluster.start(&gang(2));
    cluster.reconcile(&gang(2), &[cluster.running(Some(kept)), PENDING]);
    let events = [Ended(lost, Outcome::Cancelled), Evict(kept, EvictionReason::Gang)];
    assert_eq!(cluster.settle_at(0), events);
}

#[test]
fn room_stays_held_for_the_same_request() {
    for spec in [urgent(4), tagged(urgent(4))] {
        let mut cluster = Cluster::new();
        let (_, [victim]) = cluster.start(&job("victim", 1, 4));
        let (task, []) = cluster.start(&urgent(4));
        cluster.settle_at(10);
        cluster.reconcile(&spec, &[PENDING]);
        assert_eq!(cluster.settle_at(10), []);
        assert_eq!(cluster.settle_at(15), [Evict(victim, EvictionReason::Priority)]);
        cluster.scheduler.evicted(victim);
        assert_eq!(cluster.settle_at(15)[1..], [Released(task), Placed(task)]);
    }
}

#[test]
fn a_new_request_calls_the_hold_off_but_does_not_restart_the_grace() {
    let mut cluster = Cluster::new();
    let (_, [victim]) = cluster.start(&job("victim", 1, 4));
    let (task, []) = cluster.start(&urgent(4));
    cluster.settle_at(10);
    cluster.reconcile(&urgent(3), &[PENDING]);
    assert_eq!(cluster.scheduler.held_node(task), None);
    let events = [Released(task), Event::Reprieved(victim), Held(task), Notice(victim, at(15))];
    assert_eq!(cluster.settle_at(10), events);
}

/// Two tasks wait behind a run, and `senior` has reserved before `junior`, which is smaller and
/// stands before it in line. After `change`, the run ends. Returns the task that then starts.
fn winner_after(change: impl Fn(&mut Cluster, RunId)) -> (Cluster, TaskId) {
    let mut cluster = Cluster::new();
    let (_, [blocker]) = cluster.start(&job("blocker", 1, 3));
    let (senior, [head]) = cluster.start(&senior(1));
    cluster.settle_at(100);
    cluster.submit(&job("junior", 1, 2));
    assert_eq!(cluster.settle_at(300), [Reserved(TaskId::new(senior.job, 1, 0))]);
    assert_eq!(cluster.settle_at(1000), []);

    change(&mut cluster, head);
    cluster.settle_at(1000);
    cluster.scheduler.finish(blocker);
    let events = cluster.settle_at(1000);
    let Some(&Placed(winner)) = events.iter().find(|event| matches!(event, Placed(_))) else {
        panic!("nothing starts: {events:?}");
    };
    (cluster, winner)
}

/// A head of one CPU and `workers` of three. It is younger than any other job.
fn senior(workers: u32) -> JobSpec {
    let mut spec = JobSpec::new("senior", vec![group("head", 1, 1), group("main", workers, 3)]);
    spec.created = at(1);
    spec
}

#[test]
fn a_reservation_keeps_its_seniority() {
    for spec in [senior(1), tagged(senior(1))] {
        for gives_id in [true, false] {
            let (cluster, winner) = winner_after(|cluster, head| {
                cluster.reconcile(&spec, &[cluster.running(gives_id.then_some(head)), PENDING]);
            });
            assert_eq!(Some(winner.job), cluster.scheduler.job("senior"), "{gives_id}: {spec:?}");
        }
    }
}

#[test]
fn a_job_that_is_cancelled_and_entered_anew_loses_its_seniority() {
    let (cluster, winner) = winner_after(|cluster, _| {
        cluster.scheduler.cancel(cluster.scheduler.job("senior").unwrap());
        cluster.reconcile(&senior(1), &[cluster.running(None), PENDING]);
    });
    assert_eq!(Some(winner.job), cluster.scheduler.job("junior"));
}

#[test]
fn reserved_room_passes_to_a_like_task_before_another_can_take_it() {
    let mut cluster = Cluster::new();
    cluster.start::<1>(&job("blocker", 1, 3));
    let mut large = job("large", 2, 4);
    large.created = at(1);
    let (task, []) = cluster.start(&large);
    assert_eq!(cluster.settle_at(1000), [Reserved(task)]);
    cluster.submit(&job("small", 1, 1));
    assert_eq!(cluster.settle_at(1000), []);

    cluster.reconcile(&large, &[TaskStatus::Finished, PENDING]);
    assert_eq!(cluster.settle_at(1000), [Unreserved(task), Reserved(sibling(task, 1))]);
}
