//! What needs no API server: `import kubernetes`, and the refusals of `kube`.

use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::{folder_with, heddle_in};

fn pod(name: &str, metadata: Value, mut spec: Value) -> Value {
    let mut pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata});
    (pod["metadata"]["name"], pod["metadata"]["namespace"]) = (name.into(), "team".into());
    if spec["containers"].is_null() {
        spec["containers"] = json!([container("1")]);
    }
    pod["spec"] = spec;
    pod
}

fn container(cpu: &str) -> Value {
    json!({"name": "c", "resources": {"requests": {"cpu": cpu}}})
}

fn state() -> String {
    let node = |name: &str, labels: Value, spec: Value| {
        let status = json!({"allocatable": {"cpu": "4", "memory": "8Gi", "pods": "110"}});
        json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": labels}, "spec": spec, "status": status})
    };
    let taint = json!({"taints": [{"key": "gpu", "effect": "NoSchedule"}]});
    let daemon = json!({"ownerReferences": [{"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "d", "uid": "1", "controller": true}]});
    let mut sidecar = container("200m");
    sidecar["restartPolicy"] = "Always".into();
    let gang = json!({"labels": {"app": "web", "heddle/job": "j", "heddle/gang-size": "2", "heddle/queue": "lab.train"}});
    let spread = json!({
        "tolerations": [{"key": "gpu", "operator": "Exists"}],
        "topologySpreadConstraints": [{"topologyKey": "zone", "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule", "labelSelector": {"matchLabels": {"app": "web"}}}],
    });
    let items = [
        node("a", json!({"zone": "null", "rack": "r1", "node": "x"}), json!({})),
        node("b", json!({"zone": "12.10"}), taint),
        node("c", json!({"heddle/partition": "pool"}), json!({})),
        pod("agent", daemon, json!({"nodeName": "a"})),
        pod("bound", json!({}), json!({"nodeName": "c"})),
        pod(
            "starts-large",
            json!({}),
            json!({"initContainers": [sidecar, container("1500m")], "overhead": {"cpu": "50m"}}),
        ),
        pod("w0", gang.clone(), spread.clone()),
        pod("w1", gang, spread),
        pod("claims", json!({}), json!({"resourceClaims": [{"name": "gpu"}]})),
    ];
    format!("{:#}\n", json!({"apiVersion": "v1", "kind": "List", "items": items}))
}

#[test]
fn an_import_is_a_scenario_that_runs_without_a_warning() {
    let output =
        heddle_in(folder_with(&[("state.json", state())]), &["import", "kubernetes", "state.json"]);
    assert_snapshot!(format!("{}{}", output.stderr, output.stdout));
    let expected = "expect: [{job: 'team/j:gang', nodes: [a, b]}, {job: team/bound, nodes: [c]}, {running: 4}]";
    let run = heddle_in(
        folder_with(&[("s.yaml", &*output.stdout), ("e.yaml", expected)]),
        &["simulate", "s.yaml", "e.yaml"],
    );
    assert_eq!((run.status, &*run.stderr), (0, ""));

    // As PowerShell saves it.
    let wide = format!("\u{feff}{}", state().replace('\n', "\r\n"));
    let wide = Vec::from_iter(wide.encode_utf16().flat_map(u16::to_le_bytes));
    assert_eq!(
        heddle_in(folder_with(&[("state.json", wide)]), &["import", "kubernetes", "state.json"])
            .success(),
        output.stdout
    );
}

#[test]
fn an_import_reads_yaml_and_several_files() {
    let nodes = "
kind: List
items:
- kind: Node
  metadata: {name: a}
  status: {allocatable: {cpu: '4', pods: '110'}}
";
    let pods = "
kind: Pod
metadata: {name: first, namespace: team}
spec: {nodeName: a, containers: [{name: c}]}
---
kind: Pod
metadata: {name: second, namespace: team}
spec: {containers: [{name: c}]}
";
    let files = folder_with(&[("pods.yaml", pods), ("nodes.yaml", nodes)]);
    let state = heddle_in(files, &["import", "kubernetes", "pods.yaml", "nodes.yaml"]).success();
    simulate(&state, "[{job: team/first, nodes: [a]}, {job: team/second, nodes: [a]}]");
}

#[test]
fn an_import_heeds_the_fields_of_later_versions() {
    let node = json!({"kind": "Node", "metadata": {"name": "a"}, "status": {"allocatable": {"cpu": "8", "pods": "110"}}});
    let requests = |cpu: &str| json!({"requests": {"cpu": cpu}});
    let mut shrinking =
        pod("shrinking", json!({}), json!({"nodeName": "a", "resources": requests("1")}));
    shrinking["status"] = json!({"allocatedResources": {"cpu": "7"}, "resources": requests("7")});
    let restarting =
        json!({"name": "c", "restartPolicyRules": [{"action": "RestartAllContainers"}]});
    let items = [
        node,
        shrinking,
        pod("large", json!({}), json!({"containers": [container("4")]})),
        pod("restarting", json!({}), json!({"containers": [restarting]})),
        pod("grouped", json!({}), json!({"schedulingGroup": {"podGroupName": "g"}})),
    ];
    let files = folder_with(&[("f", json!({"items": items}).to_string())]);
    let output = heddle_in(files, &["import", "kubernetes", "f"]);
    let warning = "`team/grouped` is left out: Heddle does not read `schedulingGroup`";
    assert!(output.stderr.contains(warning), "{}", output.stderr);
    simulate(&output.stdout, "[{job: team/shrinking, nodes: [a]}, {running: 1}]");
}

#[test]
fn an_import_names_the_kinds_that_its_pods_need() {
    let node = json!({"kind": "Node", "metadata": {"name": "a"}, "status": {"allocatable": {"cpu": "8", "pods": "110"}}});
    let claims = json!({
        "nodeName": "a",
        "resourceClaims": [{"name": "gpu", "resourceClaimName": "d"}],
        "volumes": [{"name": "v", "persistentVolumeClaim": {"claimName": "data"}}],
    });
    let items = [node, pod("bound", json!({}), claims)];
    let files = folder_with(&[("f", json!({"items": items}).to_string())]);
    let warnings = heddle_in(files, &["import", "kubernetes", "f"]).stderr;
    assert!(
        warnings.contains("add `deviceclasses,") && warnings.contains("add `pvc,"),
        "{warnings}"
    );
}

fn simulate(state: &str, expected: &str) {
    let files = folder_with(&[("s.yaml", state), ("e.yaml", &format!("expect: {expected}"))]);
    let run = heddle_in(files, &["simulate", "s.yaml", "e.yaml"]);
    assert_eq!(run.status, 0, "{}{}", run.stdout, run.stderr);
}

#[test]
fn bad_input_is_refused_with_its_place() {
    let import: &[&str] = &["import", "kubernetes", "f"];
    let cases = [
        (import, ""),
        (import, "kind: List"),
        (import, r#"{"kind": "Pod"}"#),
        (import, r#"{"items": [{"kind": "Service"}]}"#),
        (import, r#"{"items": [{"kind": "Node", "metadata": {"name": 1}}]}"#),
        (import, r#"{"items": [{"kind": "Node"}]}"#),
        (import, r#"{"items": [{"kind": "Node", "metadata": {"name": "a"}}"#),
        (&["kube", "--kubeconfig", "absent"], ""),
        (&["kube", "--kubeconfig", "f"], "[1]"),
        (&["kube", "f", "--kubeconfig", "absent"], "kubernetes: {namespaces: {team: defualt}}"),
        (&["kube", "f", "--kubeconfig", "absent"], "kubernetes: {untrusted-taint: true}"),
        (&["kube", "--kubeconfig", "f", "--scheduler-name", "a/b"], ""),
        (&["parse", "skew(not-self/w, rack) < 1"], ""),
        (&["parse", "skew(w, rack, where count(w, node) > 0) < 1"], ""),
        (&["parse", "skew(w, rack, ssd) < 1"], ""),
    ];
    assert_snapshot!(String::from_iter(cases.map(|(arguments, text)| {
        let output = heddle_in(folder_with(&[("f", text)]), arguments);
        assert_eq!((output.status, &*output.stdout), (2, ""), "{arguments:?}: {}", output.stderr);
        format!("{}: {text}\n    {}\n", arguments.join(" "), output.stderr.lines().next().unwrap())
    })));
}
