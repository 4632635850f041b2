//! Who can name a resource, and in which unit it is counted.

use heddle_core::{Config, Decision, JobSpec, NodeSpec, ResourceUnit, Scheduler, TaskSpec};

fn node(name: &str, resource: &str, amount: &str) -> NodeSpec {
    let mut node = NodeSpec::new(name);
    node.resources.insert(resource.into(), amount.parse().unwrap());
    node
}

fn job(name: &str, resource: &str, amount: &str) -> JobSpec {
    let mut task = TaskSpec::new("main", 1);
    task.resources.insert(resource.into(), amount.parse().unwrap());
    JobSpec::new(name, vec![task])
}

#[test]
fn made_up_names_take_nothing_from_the_nodes_or_the_policies() {
    let mut scheduler = Scheduler::new(&Config::default()).unwrap();
    scheduler.add_node(&node("a", "cpu", "1")).unwrap();
    for number in 0..1000 {
        scheduler.submit(&job(&format!("j{number}"), &format!("r{number}"), "2")).unwrap();
    }
    assert_eq!(scheduler.decide(), []);
    assert_eq!(scheduler.overview().resources.len(), 3);
    assert_eq!(scheduler.resource_names().count(), 1003);

    scheduler.add_node(&node("b", "fpga", "1")).unwrap();
    assert_eq!(Vec::from_iter(scheduler.node_resource_names()), ["cpu", "memory", "gpu", "fpga"]);

    let id = scheduler.job("j7").unwrap();
    let report = &scheduler.explain(id, None).unwrap().waiting[0];
    assert_eq!(report.summary, "2 r7 is more than the node has");
    assert_eq!(report.remedies[0].change, "request no r7");
    scheduler.cancel(id);
    assert!(!scheduler.resource_names().any(|name| name == "r7"));
}

#[test]
fn a_job_starts_once_a_node_has_all_the_resources_that_it_names() {
    let mut scheduler = Scheduler::new(&Config::default()).unwrap();
    let mut spec = job("job", "fpga", "1");
    spec.tasks[0].resources.insert("licence".into(), 1.into());
    spec.tasks[0].count = 3;
    let id = scheduler.submit(&spec).unwrap();
    let mut host = node("a", "fpga", "4");
    let host_id = scheduler.add_node(&host).unwrap();
    assert_eq!(scheduler.decide(), []);

    host.resources.insert("licence".into(), 2.into());
    scheduler.update_node(host_id, &host).unwrap();
    assert!(matches!(scheduler.decide()[..], [Decision::Placed(_), Decision::Placed(_)]));
    scheduler.update_job(id, &spec).unwrap();
    scheduler.audit().unwrap();
}

#[test]
fn a_large_cluster_can_have_a_resource_of_any_name_in_bytes() {
    let mut config = Config::default();
    config.units.insert("ssd".into(), ResourceUnit::Bytes);
    let mut scheduler = Scheduler::new(&config).unwrap();
    for number in 0..10_000 {
        scheduler.add_node(&node(&format!("n{number}"), "ssd", "30Ti")).unwrap();
    }
    scheduler.submit(&job("job", "ssd", "20Ti")).unwrap();
    let [Decision::Placed(placed)] = &scheduler.decide()[..] else { panic!() };
    assert_eq!(scheduler.used_on(placed.node)["ssd"], "20Ti".parse().unwrap());
    assert_eq!(scheduler.scale_of("ssd"), 1);
    assert_eq!(scheduler.overview().resources[3], ("ssd".to_owned(), 1));
}

#[test]
fn a_unit_can_be_declared_until_a_node_has_the_resource() {
    let mut scheduler = Scheduler::new(&Config::default()).unwrap();
    scheduler.submit(&job("job", "ssd", "1Ti")).unwrap();
    scheduler.declare_unit("ssd", ResourceUnit::Bytes).unwrap();
    let id = scheduler.add_node(&node("a", "ssd", "1Ti")).unwrap();
    assert_eq!(scheduler.decide().len(), 1);
    assert_eq!(scheduler.used_on(id)["ssd"], "1Ti".parse().unwrap());

    assert!(scheduler.declare_unit("ssd", ResourceUnit::Bytes).is_ok());
    assert!(scheduler.declare_unit("ssd", ResourceUnit::Thousandths).is_err());
    assert!(scheduler.declare_unit("gpu", ResourceUnit::Bytes).is_err());
}
