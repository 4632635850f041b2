//! Loans between labels. The borrower stays over the stages with failures.

use serde_json::json;

use super::assert_has;
use super::cluster::{ADMIN_TOKEN, Cluster};
use crate::case::{items, text};

/// What YARN cannot do: the nodes without a label lend to labelled work.
const LENDING: &str = "loans: [{from: default, to: gpu, grace: 3s, nodes: node == nm1}]";

pub(super) fn labelled_work_borrows_under_a_loaded_policy(cluster: &mut Cluster) {
    cluster.announce("a label, and a policy swap");
    cluster.yarn("rmadmin -addToClusterNodeLabels gpu(exclusive=false)");
    cluster.yarn("rmadmin -replaceLabelsOnNode nm3=gpu");
    cluster.until("the partition is as YARN has it", |cluster| {
        let partitions = cluster.heddle_json("partitions");
        items(&partitions).iter().any(|it| it["name"] == "gpu" && it["exclusive"] == false)
    });
    // Hadoop's own books of nodes must have followed the label.
    cluster.yarn("rmadmin -updateNodeResource nm3:8041 2048 20");
    cluster.until("the node has grown", |it| {
        it.heddle_json("node show nm3")["resources"]["cpu"] == "20"
    });
    let id = cluster.submit("borrower", "default");
    cluster.ask("borrower", json!({"count": 4, "memory": 1024, "label": "gpu"}));
    cluster.expect_wait("borrower", "nm3 nm3", "2 containers wait");
    assert_has(&cluster.heddle(&format!("explain {id}")), "2 pending, 2 running");
    heddles_pages_and_tokens_know(cluster, &id);

    cluster.write("no-lending.yaml", "loans: []");
    cluster.heddle("policy load builtin:tenants --config no-lending.yaml");
    cluster.write("lending.yaml", LENDING);
    cluster.heddle("policy load builtin:tenants --config lending.yaml --shadow");
    cluster.until("the shadow would lend", |it| {
        it.heddle_json("policy status")[0]["shadow"]["differing"].as_u64() > Some(0)
    });
    assert_eq!(cluster.heddle_json("loans"), json!([]));
    cluster.heddle("policy load builtin:tenants --config lending.yaml");
    cluster.expect("borrower", "nm1 nm1 nm3 nm3");
    assert_eq!(cluster.heddle_json("loans")[0]["tasks"], 2);
    cluster
        .expect_state("borrower", "no diagnostics", |state| text(&state["diagnostics"]).is_empty());
}

/// The application must have containers that wait.
fn heddles_pages_and_tokens_know(cluster: &Cluster, id: &str) {
    let admin = cluster.read(ADMIN_TOKEN);
    for (page, words) in [
        ("", "gpu"),
        ("nodes", "nm3"),
        ("waiting", id),
        ("usage", "default"),
        (&format!("job?name={id}"), "nm3"),
    ] {
        assert_has(&cluster.fetch_from_heddle(&admin, page), words);
    }
    let refusal = cluster.try_heddle(&format!("job token {id}")).unwrap_err();
    assert_has(&refusal, "no tokens of their own");
    let token = cluster.heddle("token create alice --role submitter --queue default");
    assert_has(&cluster.fetch_from_heddle(&token, &format!("v1/jobs/{id}/info")), "nm3");
    assert_eq!(cluster.fetch_from_heddle(&token, "v1/nodes"), "");
}

pub(super) fn the_owner_reclaims(cluster: &mut Cluster) {
    cluster.announce("a reclaim");
    cluster.submit("owner", "default");
    cluster.ask("owner", json!({"memory": 1024, "hosts": [["nm1"]], "relax": false}));
    cluster.expect("owner", "nm1");
    let borrower = cluster.expect("borrower", "nm1 nm3 nm3");
    let ended =
        Vec::from_iter(items(&borrower["containers"]).iter().filter(|it| !it["exit"].is_null()));
    let [victim] = ended[..] else { panic!("{borrower}") };
    assert_eq!((&victim["warned"], &victim["exit"]), (&json!(true), &json!(-102)));
    assert_has(text(&victim["diagnostics"]), "for the reason `reclaim`");
    cluster.finish("owner");
}

/// To a version from before the failover.
pub(super) fn a_rollback_recalls_the_last_loan(cluster: &mut Cluster) {
    cluster.announce("a rollback");
    cluster.heddle("policy rollback");
    cluster.expect("borrower", "nm3 nm3");
    // The master can hear of the kill before Heddle does.
    cluster.until("the loan has ended", |it| it.heddle_json("loans") == json!([]));
    cluster.finish("borrower");
}
