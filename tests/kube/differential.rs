//! Asks kube-scheduler and Heddle where the same pods may go. `HEDDLE_SEEDS=FROM..TO` picks the clusters.
//!
//! kube-scheduler hands its nodes to an extender, which notes them and takes none. For Heddle a pod
//! first waits in a queue that has no room, and is explained on each node. Then it is really placed.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::cluster::{Cluster, items, merged, text};
use crate::generate::{Generator, NAMESPACES};
use crate::kubernetes::until;

const PODS_PER_CLUSTER: usize = 20;
const CONFIG: &str = "{queues: {default: {}, full: {limit: {pods: 0}}}, scheduler: {reserve-after: never}, kubernetes: {}}";

type Nodes = BTreeSet<String>;
/// By the pod's name.
type Offers = Arc<Mutex<BTreeMap<String, Nodes>>>;

fn answer_as_extender(mut stream: TcpStream, offers: &Offers) -> Option<()> {
    let mut reader = BufReader::new(stream.try_clone().ok()?);
    let head = Vec::from_iter(
        reader.by_ref().lines().map_while(Result::ok).take_while(|it| !it.is_empty()),
    );
    let length = head.iter().find_map(|it| it.strip_prefix("Content-Length: ")?.parse().ok())?;
    let question: Value = serde_json::from_reader(reader.take(length)).ok()?;
    let nodes = items(&question["NodeNames"]).iter().map(|it| text(it).into());
    offers
        .lock()
        .unwrap()
        .insert(text(&question["Pod"]["metadata"]["name"]).into(), nodes.collect());
    stream.write_all(b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n{\"NodeNames\": []}").ok()
}

fn pod_path((namespace, pod): &(&str, Value)) -> String {
    format!("/api/v1/namespaces/{namespace}/pods/{}", text(&pod["metadata"]["name"]))
}

fn build(cluster: &Cluster, objects: &[(String, Value)]) {
    cluster.create_all(objects.iter().cloned());
    for (path, pod) in
        objects.iter().filter(|(path, it)| path.ends_with("/pods") && !it["status"].is_null())
    {
        let own = format!("{path}/{}", text(&pod["metadata"]["name"]));
        match pod["status"]["message"].is_null() {
            true => {
                cluster.send("PATCH", &format!("{own}/status"), &json!({"status": pod["status"]}))
            }
            false => cluster.send("DELETE", &own, &Value::Null),
        };
    }
}

fn clear(cluster: &Cluster, paths: BTreeSet<String>) {
    paths.iter().for_each(|path| {
        _ = cluster.send("DELETE", &format!("{path}?gracePeriodSeconds=0"), &Value::Null)
    });
}

/// It starts anew for each cluster, so that it has seen all of that before any pod.
fn ask_kube_scheduler(
    cluster: &Cluster,
    (port, offers): (u16, &Offers),
    probes: &[(&str, Value)],
) -> Vec<Nodes> {
    cluster.create_all(
        probes
            .iter()
            .map(|(namespace, pod)| (format!("/api/v1/namespaces/{namespace}/pods"), pod.clone())),
    );
    let _scheduler = cluster.stock_scheduler(json!({
        "percentageOfNodesToScore": 100,
        "profiles": [{"plugins": {"postFilter": {"disabled": [{"name": "*"}]}}}],
        "extenders": [{"urlPrefix": format!("http://127.0.0.1:{port}"), "filterVerb": "filter", "nodeCacheCapable": true}],
    }));
    let answer = |probe: &(&str, Value)| {
        let condition = || cluster.get(&pod_path(probe))["status"]["conditions"][0].clone();
        until("kube-scheduler has tried the pod", || !condition().is_null());
        assert_eq!(condition()["reason"], "Unschedulable", "{}", condition());
        cluster.send("DELETE", &pod_path(probe), &Value::Null);
        offers.lock().unwrap().remove(text(&probe.1["metadata"]["name"])).unwrap_or_default()
    };
    probes.iter().map(answer).collect()
}

/// The nodes on which nothing but its queue is in a pod's way. `None` until Heddle has seen them all.
fn ask_heddle(cluster: &Cluster, job: &str, nodes: &[String]) -> Option<Nodes> {
    let (client, mut open) = (cluster.client(), Nodes::new());
    for node in nodes {
        let answer = client
            .request("GET", &["jobs", job, "explain"])
            .query("node", Some(node))
            .send()
            .ok()?;
        open.extend((answer["reason"] == "queue-limit").then(|| node.clone()));
    }
    Some(open)
}

fn compare(
    cluster: &Cluster,
    probe: &(&str, Value),
    nodes: &[String],
    expected: &Nodes,
) -> Result<(), String> {
    let (namespace, pod, path) = (probe.0, &probe.1, pod_path(probe));
    let own = json!({"metadata": {"labels": {"heddle/queue": "full"}}, "spec": {"schedulerName": "heddle"}});
    cluster.send(
        "POST",
        &format!("/api/v1/namespaces/{namespace}/pods"),
        &merged(pod.clone(), own),
    );
    // Heddle runs throughout, and its watches may lag behind each other.
    let (job, patience) = (
        format!("{namespace}/{}", text(&pod["metadata"]["name"])),
        Instant::now() + Duration::from_secs(20),
    );
    loop {
        match ask_heddle(cluster, &job, nodes) {
            Some(open) if open == *expected => break,
            open if Instant::now() > patience => {
                return Err(format!("Heddle has {open:?}\n{}", cluster.cli(&["explain", &job])));
            }
            _ => std::thread::sleep(Duration::from_millis(5)),
        }
    }
    cluster.send("PATCH", &path, &json!({"metadata": {"labels": {"heddle/queue": "default"}}}));
    if expected.is_empty() {
        let is_hindered = cluster.ask(&["jobs", &job]).is_null();
        until("it is in the open queue", || {
            is_hindered || cluster.ask(&["jobs", &job])["queue"] == "default"
        });
        assert_eq!(cluster.ask(&["jobs", &job, "explain"])["state"], "pending");
    } else {
        until("it is bound", || cluster.get(&path)["spec"]["nodeName"].is_string());
        let node = cluster.get(&path)["spec"]["nodeName"].take();
        expected.contains(text(&node)).then_some(()).ok_or(format!("Heddle binds it to {node}"))?;
    }
    cluster.send("DELETE", &format!("{path}?gracePeriodSeconds=0"), &Value::Null);
    Ok(())
}

#[test]
#[ignore = "needs etcd and Kubernetes"]
fn heddle_and_kube_scheduler_agree_on_where_each_pod_may_go() {
    let seeds = std::env::var("HEDDLE_SEEDS").map_or(0..50, |text| {
        let (from, to) = text.split_once("..").expect("HEDDLE_SEEDS is FROM..TO");
        from.parse().unwrap()..to.parse().unwrap()
    });
    let (cluster, offers, extender) =
        (Cluster::new(CONFIG, ""), Offers::default(), TcpListener::bind("127.0.0.1:0").unwrap());
    let (port, own) = (extender.local_addr().unwrap().port(), offers.clone());
    std::thread::spawn(move || {
        extender.incoming().flatten().for_each(|it| _ = answer_as_extender(it, &own))
    });
    let namespaces =
        NAMESPACES[1..].iter().map(|it| json!({"metadata": {"name": it, "labels": {"team": it}}}));
    cluster.create_all(namespaces.map(|it| ("/api/v1/namespaces".to_owned(), it)));
    let class = json!({"metadata": {"name": "heavy"}, "handler": "heavy", "overhead": {"podFixed": {"cpu": "300m"}}});
    cluster.send("POST", "/apis/node.k8s.io/v1/runtimeclasses", &class);

    // How many pods may go to no node, to some and to all.
    let mut outcomes = [0; 3];
    for seed in seeds {
        let mut generator = Generator::new(seed);
        let probes = Vec::from_iter((0..PODS_PER_CLUSTER).map(|_| generator.probe()));
        let Generator { nodes, objects, .. } = generator;
        build(&cluster, &objects);
        for (probe, expected) in
            probes.iter().zip(ask_kube_scheduler(&cluster, (port, &offers), &probes))
        {
            if let Err(difference) = compare(&cluster, probe, &nodes, &expected) {
                panic!(
                    "seed {seed}: kube-scheduler has {expected:?}, and {difference}\n{probe:?}\n{}",
                    json!(objects)
                );
            }
            outcomes
                [usize::from(!expected.is_empty()) + usize::from(expected.len() == nodes.len())] +=
                1;
        }
        clear(&cluster, objects.into_iter().map(|(path, _)| path).collect());
    }
    println!("pods that may go to no node, to some and to all: {outcomes:?}");
    assert!(
        outcomes[0] > 0 && outcomes[1] > outcomes[0] / 2,
        "the pods are too easy or too hard to test much: {outcomes:?}"
    );
}
