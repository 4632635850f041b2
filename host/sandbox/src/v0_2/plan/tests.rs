use heddle_core::sharing::PartitionView;

use super::*;

/// Partitions `p0`, `p1` and so on, each with 8 GPUs and 1,000 bytes.
fn view(partitions: usize) -> View {
    let mut view = View::default();
    view.resources = vec![("memory".to_owned(), 1), ("gpu".to_owned(), 1000)];
    for id in 0..partitions {
        let mut partition = PartitionView::default();
        partition.name = format!("p{id}");
        partition.capacity = vec![1000, 8000];
        view.partitions.push(partition);
    }
    view
}

fn names(names: &[&str]) -> Vec<String> {
    names.iter().map(|name| (*name).to_owned()).collect()
}

fn grant(borrowers: &[&str]) -> lending::Grant {
    lending::Grant {
        name: String::new(),
        lender: "p1".to_owned(),
        borrowers: names(borrowers),
        excluded: Vec::new(),
        queues: Vec::new(),
        nodes: None,
        jobs: None,
        when: None,
        whole_nodes: false,
        limit: Vec::new(),
        wait: "0s".to_owned(),
        grace: "15s".to_owned(),
        rank: 0,
        displaces: true,
        weights: None,
        rebalance: "never".to_owned(),
        options: Vec::new(),
    }
}

fn capped(caps: &[(&str, &str)]) -> lending::Grant {
    let cap = |&(resource, most): &(&str, &str)| lending::Cap {
        resource: resource.into(),
        most: most.into(),
    };
    lending::Grant { limit: caps.iter().map(cap).collect(), ..grant(&["*"]) }
}

fn plan(grants: Vec<lending::Grant>) -> lending::Plan {
    lending::Plan {
        grants,
        order: lending::GrantOrder::AsListed,
        weights: None,
        sets: vec![lending::PartitionSet {
            name: "@near".to_owned(),
            members: names(&["p0", "p1"]),
        }],
        refusals: Vec::new(),
        ask_again: None,
        state: Vec::new(),
        options: Vec::new(),
    }
}

#[test]
fn borrowers_are_written_out_without_the_lender_and_the_excluded() {
    let grants = vec![
        grant(&["*"]),
        grant(&["p3", "@near", "p3"]),
        lending::Grant { excluded: names(&["@near"]), ..grant(&["*"]) },
        grant(&["p1"]),
    ];
    let lifted = lift_plan(&view(4), plan(grants)).unwrap();
    let borrowers = Vec::from_iter(lifted.grants.iter().map(|grant| &grant.borrowers[..]));
    assert_eq!(borrowers, [&[0, 2, 3][..], &[0, 3], &[2, 3]]);
}

#[test]
fn a_limit_is_a_quantity_or_a_share_of_the_lender() {
    let grants = vec![
        capped(&[("*", "50%"), ("gpu", "500m")]),
        capped(&[("gpu", "0.30000000000000004")]),
        capped(&[("memory", "1Ki")]),
    ];
    let lifted = lift_plan(&view(2), plan(grants)).unwrap();
    let limits = Vec::from_iter(lifted.grants.iter().map(|grant| &grant.limit[..]));
    assert_eq!(limits, [&[(0, 500), (1, 500)][..], &[(1, 300)], &[(0, 1024)]]);
}

#[test]
fn a_mistake_in_a_grant_costs_only_that_grant() {
    let mistakes = [
        (grant(&[]), "no borrower"),
        (grant(&["@far"]), "no partition"),
        (lending::Grant { grace: "15".to_owned(), ..grant(&["*"]) }, "`grace`"),
        (lending::Grant { rebalance: "often".to_owned(), ..grant(&["*"]) }, "`rebalance`"),
        (capped(&[("gpus", "1")]), "no such resource"),
        (capped(&[("gpu", "-1")]), "negative"),
        (capped(&[("gpu", "NaN")]), "NaN"),
        (capped(&[("*", "4")]), "a share"),
        (capped(&[("gpu", "1"), ("gpu", "2")]), "twice"),
    ];
    for (wrong, cause) in mistakes {
        let lifted = lift_plan(&view(2), plan(vec![wrong, grant(&["*"])])).unwrap();
        let flaw = lifted.grants[0].flaw.as_ref().unwrap();
        assert!(flaw.contains(cause), "{flaw}");
        assert_eq!(lifted.grants[1].flaw, None);
    }
}

#[test]
fn borrowers_and_weights_count_against_one_limit() {
    let view = view(4000);
    let mut answer = plan(vec![grant(&["*"]); MAX_WRITTEN_OUT / 4000]);
    lift_plan(&view, answer.clone()).unwrap();

    answer.grants[0].weights =
        Some(vec![lending::Weight { borrower: "p0".to_owned(), value: 2.0 }]);
    let cause = lift_plan(&view, answer).unwrap_err().to_string();
    assert!(cause.contains("over the limit of 16000000"), "{cause}");
}
