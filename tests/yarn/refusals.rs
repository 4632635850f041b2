//! Files that are refused, with the key and the cause.

use insta::assert_snapshot;
use serde_json::json;

use crate::{Folder, peer, xml};

const SOUND: &str = ".root.queues=a,b; .root.a.capacity=50; .root.b.capacity=50; ";
/// Each, after [`SOUND`], makes a configuration that Hadoop refuses too.
const FLAWS: &[&str] = &[
    ".root.a.capacity=60",
    ".root.a.capacity=0; .root.b.capacity=0",
    ".root.a.capacity=150; .root.b.capacity=-50",
    ".root.a.capacity=half",
    ".root.a.capacity=50%",
    ".root.a.capacity=${half}",
    ".root.a.capacity=${x}; x=${y}; y=${x}",
    ".root.a.capacity=1w",
    ".root.a.capacity=10001w; .root.b.capacity=1w",
    ".root.a.capacity=[memory=1024,vcores=1]",
    ".root.a.capacity=[memory=50%]; .root.b.capacity=[memory=50%]",
    ".root.a.capacity=[memory=9,vcores=1]; .root.a.maximum-capacity=[memory=8,vcores=1]; .root.b.capacity=[memory=1,vcores=1]",
    ".root.a.queues=c; .root.a.c.capacity=[memory=1,vcores=1]",
    ".root.a.capacity=[memory=8,vcores=1]; .root.b.capacity=[memory=8,vcores=1]; .root.a.queues=c; .root.a.c.capacity=[memory=9,vcores=1]",
    ".root.a.capacity=100; .root.b.capacity=0; .root.b.queues=c; .root.b.c.capacity=100",
    ".root.a.accessible-node-labels.x.capacity=100; .root.a.accessible-node-labels.x.maximum-capacity=101",
    ".root.a.accessible-node-labels.x.capacity=70",
    ".root.a.accessible-node-labels.x.capacity=100; .root.a.accessible-node-labels.x.maximum-capacity=-1",
    ".root.a.accessible-node-labels=x; .root.a.queues=c; .root.a.c.capacity=100; .root.a.c.accessible-node-labels=y",
    ".root.a.accessible-node-labels=x; .root.a.default-node-label-expression=y",
    ".root.a.state=PAUSED",
    ".root.state=STOPPED; .root.a.state=RUNNING",
    ".root.ordering-policy=fair",
    ".root.a.ordering-policy=lifo",
    ".root.a.user-limit-factor=lots",
    ".root.a.max-parallel-apps=1.5",
    ".queue-mappings=ann:a",
    ".queue-mappings=u:ann:c",
    ".root.a.queues=c; .root.a.c.capacity=100; .queue-mappings=u:ann:a",
];

/// It looks like one of those, but is none.
const LOOSE: &str = ".root.a.maximum-capacity=101";

#[test]
fn a_maximum_above_all_is_no_limit() {
    let folder = Folder::new();
    folder.write("f", xml(&format!("{SOUND}{LOOSE}"))).import("out", &["capacity-scheduler", "f"]);
    assert!(!folder.read("out").contains(" limit:"));
}

fn refusal(command: &str, text: &str) -> String {
    let errors = Folder::new().write("f", text).heddle(&["import", command, "f"]).expect_err(text);
    let lines = errors.lines().filter(|line| line.starts_with("error") || line.contains("--> "));
    format!("    {}\n", Vec::from_iter(lines.map(str::trim)).join(" "))
}

#[test]
fn configurations() {
    let each = FLAWS.iter().map(|flaw| {
        format!("{flaw}\n{}", refusal("capacity-scheduler", &xml(&format!("{SOUND}{flaw}"))))
    });
    assert_snapshot!(String::from_iter(each));
}

#[test]
#[ignore = "needs Java and Maven"]
fn hadoop_refuses_the_same_configurations() {
    let is_taken =
        |flaw: &&str| peer::yarn(&json!({"config": xml(&format!("{SOUND}{flaw}"))})).is_ok();
    assert!(is_taken(&"") && is_taken(&LOOSE));
    assert_eq!(Vec::from_iter(FLAWS.iter().copied().filter(is_taken)), [""; 0]);
}

#[test]
fn files() {
    let doubling = String::from_iter(
        (0..9).map(|at| format!("v{at}={}; ", format!("${{v{}}}", at + 1).repeat(9))),
    );
    let with_value =
        |head: &str, value: &str| format!("{head}{}", xml(&format!(".root.queues={value}")));
    let cases = [
        ("capacity-scheduler", String::new()),
        ("capacity-scheduler", "<configuration/>".into()),
        ("capacity-scheduler", "<allocations/>".into()),
        ("capacity-scheduler", "<configuration><property>".into()),
        ("capacity-scheduler", "<configuration><property></name></configuration>".into()),
        ("capacity-scheduler", r#"<configuration><xi:include href="other.xml"/></configuration>"#.into()),
        ("capacity-scheduler", with_value(r#"<!DOCTYPE c [<!ENTITY e SYSTEM "f">]>"#, "&e;")),
        ("capacity-scheduler", with_value(r#"<!DOCTYPE c [<!ENTITY a "aa"><!ENTITY b "&a;&a;">]>"#, "&b;")),
        ("capacity-scheduler", xml(&format!("{doubling}v9=x; .root.queues=${{v0}}"))),
        ("capacity-scheduler", xml(&format!("{SOUND}.root.a.accessible-node-labels=default"))),
        ("capacity-scheduler", xml(".root.queues=a; .root.a.capacity=[memory=1Qi]")),
        ("capacity-scheduler", r#"{"scheduler": {}}"#.into()),
        ("fair-scheduler", "<configuration/>".into()),
        ("fair-scheduler", "<allocations><queue name='a'>".into()),
        ("fair-scheduler", "<allocations><queue/></allocations>".into()),
        ("fair-scheduler", "<allocations><queue name='a.b'/></allocations>".into()),
        ("fair-scheduler", "<allocations><queue name='a'><weight>heavy</weight></queue></allocations>".into()),
        ("fair-scheduler", "<allocations><queue name='a'><maxResources>4 gb</maxResources></queue></allocations>".into()),
        ("fair-scheduler", "<allocations><queuePlacementPolicy><rule name='luck'/></queuePlacementPolicy></allocations>".into()),
        ("fair-scheduler", format!("<allocations>{}", "<queue name='a'>".repeat(100_000))),
        ("yarn-nodes", "<nodes/>".into()),
        ("yarn-nodes", r#"{"scheduler": {}}"#.into()),
        ("yarn-nodes", r#"{"nodes": {"node": [{"id": "a:1", "totalResource": {"memory": -1}}]}}"#.into()),
        ("yarn-nodes", r#"{"nodes": {"node": [{"id": "a:1"}]}}"#.into()),
        ("sls", "[]".into()),
        ("sls", r#"{"workloads": []}"#.into()),
        ("sls", r#"{"num.nodes": 1000000000000}"#.into()),
        ("sls", "{\"num.nodes\": 1}\n\n{\"job.start.ms\": 0, \"job.tasks\": [{\"container.start.ms\": 9, \"container.end.ms\": 1}]}".into()),
        ("sls", r#"{"job.start.ms": 0, "job.count": 9000000000, "job.tasks": [{"container.duration.ms": 1}]}"#.into()),
        ("sls", r#"{"rack": "r", "nodes": [{"node": "n", "labels": "a(shared)"}]}"#.into()),
    ];
    assert_snapshot!(String::from_iter(cases.iter().map(|(command, text)| format!(
        "{command}: {:.70}\n{}",
        text.replace('\n', " "),
        refusal(command, text)
    ))));
}
