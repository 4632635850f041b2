//! Asks kube-scheduler and Heddle where the same pods may go. `HEDDLE_SEEDS=FROM..TO` picks the clusters.
//!
//! kube-scheduler hands its nodes to an extender, which notes them and takes none. For Heddle a pod
//! first waits in a queue that has no room, and is explained on each node. Then it is really placed.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::ops::Range;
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
    for (path, object) in
        objects.iter().filter(|(path, it)| !path.ends_with("/nodes") && !it["status"].is_null())
    {
        let own = format!("{path}/{}", text(&object["metadata"]["name"]));
        match object["status"]["message"].is_null() {
            true => cluster.send(
                "PATCH",
                &format!("{own}/status"),
                &json!({"status": object["status"]}),
            ),
            false => cluster.send("DELETE", &own, &Value::Null),
        };
    }
}

fn clear(cluster: &Cluster, paths: BTreeSet<String>) {
    // No controller would take these off.
    let claims = "/apis/resource.k8s.io/v1/namespaces/default/resourceclaims";
    for claim in items(&cluster.get(claims)["items"])
        .iter()
        .filter(|it| it["metadata"]["finalizers"].is_array())
    {
        let own = format!("{claims}/{}", text(&claim["metadata"]["name"]));
        cluster.send("PATCH", &own, &json!({"metadata": {"finalizers": null}}));
    }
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
    is_placed: bool,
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
    if is_placed {
        place(cluster, &path, &job, expected)?;
    }
    cluster.send("DELETE", &format!("{path}?gracePeriodSeconds=0"), &Value::Null);
    Ok(())
}

/// No controller binds volumes here, so a pod that has had its choice made counts as placed.
fn place(cluster: &Cluster, path: &str, job: &str, expected: &Nodes) -> Result<(), String> {
    cluster.send("PATCH", path, &json!({"metadata": {"labels": {"heddle/queue": "default"}}}));
    if expected.is_empty() {
        let is_hindered = cluster.ask(&["jobs", job]).is_null();
        until("it is in the open queue", || {
            is_hindered || cluster.ask(&["jobs", job])["queue"] == "default"
        });
        assert_eq!(cluster.ask(&["jobs", job, "explain"])["state"], "pending");
    } else {
        let mut node = Value::Null;
        until("it is placed", || {
            let mut pod = cluster.get(path);
            let awaits_volume =
                text(&pod["status"]["conditions"][0]["message"]).starts_with("volume:");
            node = if awaits_volume {
                &mut pod["status"]["nominatedNodeName"]
            } else {
                &mut pod["spec"]["nodeName"]
            }
            .take();
            node.is_string()
        });
        expected.contains(text(&node)).then_some(()).ok_or(format!("Heddle binds it to {node}"))?;
    }
    Ok(())
}

#[test]
#[ignore = "needs etcd and Kubernetes"]
fn heddle_and_kube_scheduler_agree_on_where_each_pod_may_go() {
    agree_on(0..50, false);
}

#[test]
#[ignore = "needs etcd and Kubernetes"]
fn they_agree_on_late_volumes_and_devices_too() {
    agree_on(0..26, true);
}

fn agree_on(usual_seeds: Range<u64>, has_claims: bool) {
    let seeds = std::env::var("HEDDLE_SEEDS").map_or(usual_seeds, |text| {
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
        let mut generator =
            if has_claims { Generator::with_claims(seed) } else { Generator::new(seed) };
        let probe = if has_claims { Generator::probe_with_claims } else { Generator::probe };
        let probes = Vec::from_iter((0..PODS_PER_CLUSTER).map(|_| probe(&mut generator)));
        let Generator { nodes, objects, .. } = generator;
        build(&cluster, &objects);
        let mut answers = Vec::from_iter(probes.iter().zip(ask_kube_scheduler(
            &cluster,
            (port, &offers),
            &probes,
        )));
        // A pod with claims keeps what it is given, so of those only the last is placed.
        answers.sort_by_key(|(_, expected)| !expected.is_empty());
        for ((probe, expected), number) in answers.into_iter().zip(1..) {
            let is_placed = !has_claims || number == PODS_PER_CLUSTER;
            if let Err(difference) = compare(&cluster, probe, &nodes, &expected, is_placed) {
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
