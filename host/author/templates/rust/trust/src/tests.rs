use heddle_sdk::v0_2::trust::{Admission, NodeTrust, TrustPolicy, Workload};

use crate::Policy;

#[test]
fn a_listed_subtree_needs_a_trusted_node() {
    let policy = Policy { firmware: Vec::new(), queues: vec!["finance".into()] };
    let payroll = Workload::new("finance.payroll");
    assert_eq!(policy.admit(&payroll, &NodeTrust::new(1)), Admission::Allow);
    assert_ne!(policy.admit(&payroll, &NodeTrust::new(0)), Admission::Allow);
}
