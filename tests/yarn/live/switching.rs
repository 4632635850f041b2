//! From CapacityScheduler to Heddle and back, under a master that the ResourceManager has launched.

use rustix::process::Signal;

use super::cluster::Cluster;
use crate::case::{items, xml};

const HEDDLE: &str = "heddle.yarn.HeddleScheduler";
const CAPACITY: &str =
    "org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.CapacityScheduler";

/// The one node has the label `lab`.
const QUEUES: &str = ".resource-calculator=org.apache.hadoop.yarn.util.resource.DominantResourceCalculator; \
    .root.queues=team; .root.team.queues=etl; .root.team.capacity=100; .root.team.etl.capacity=100; \
    .root.accessible-node-labels.lab.capacity=100; .root.team.accessible-node-labels.lab.capacity=100; \
    .root.team.etl.accessible-node-labels.lab.capacity=100; .root.team.etl.default-node-label-expression=lab";

fn restart(cluster: &mut Cluster, from: &str, to: &str) {
    cluster.kill("rm");
    cluster.write("yarn-site.xml", &cluster.read("yarn-site.xml").replace(from, to));
    cluster.start_manager("rm");
}

pub(super) fn an_application_outlives_a_switch_each_way(cluster: &mut Cluster) {
    cluster.announce("under CapacityScheduler");
    cluster.write("capacity-scheduler.xml", &xml(QUEUES));
    restart(cluster, HEDDLE, CAPACITY);
    let wait = format!("until test -e {}/go; do sleep 0.2; done", cluster.folder.display());
    // YARN stores this name as it is given.
    cluster
        .start_shell("shell", &["-queue", "etl", "-num_containers", "2", "-shell_command", &wait]);
    cluster.until("all are launched", |it| {
        it.read("nm1.log").matches("SCHEDULED to RUNNING").count() == 4
    });

    cluster.announce("the switch");
    cluster
        .write("heddle.yaml", &cluster.heddle("import capacity-scheduler capacity-scheduler.xml"));
    restart(cluster, CAPACITY, HEDDLE);
    cluster.until("Heddle has all three", |cluster| {
        let jobs = cluster.heddle_json("job list");
        matches!(items(&jobs), [job] if job["queue"] == "team.etl" && job["running"] == 3)
    });
    let page = cluster.fetch("cluster/scheduler");
    assert_eq!(page.matches("lab: 512Mi memory, 3 vcores").count(), 2, "{page}");

    cluster.announce("a ResourceManager that hangs, and the switch back");
    cluster.signal("rm", Signal::STOP);
    cluster.until("its binary ends", |it| it.heddle_json("job list").is_null());
    restart(cluster, HEDDLE, CAPACITY);
    cluster.write("go", "");
    assert!(cluster.await_end("shell"));
    assert_eq!(cluster.read("rm.log").matches("AM Allocated Container").count(), 4);
}
