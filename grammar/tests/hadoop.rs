//! Compares the YARN dialect with the answers of Hadoop 3.5.0's own parser.

use std::collections::BTreeSet;

use heddle_grammar::{Dialect, Expr, SpecEntry, parse, parse_yarn_spec};
use serde_json::Value;

/// Hadoop's tree, written out in the native dialect.
fn native(constraint: &Value) -> String {
    let join = |parts: Vec<String>, operator| format!("({})", parts.join(operator));
    for (name, operator) in [("and", " && "), ("or", " || ")] {
        if let Some(parts) = constraint[name].as_array() {
            return join(parts.iter().map(native).collect(), operator);
        }
    }
    let Some(targets) = constraint["targets"].as_array() else { return "true".to_owned() };
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let tests = targets.iter().map(|target| {
        let values: Vec<_> = target["values"].as_array().unwrap().iter().map(text).collect();
        if target["type"] == "NODE_ATTRIBUTE" {
            let key = text(&target["key"]).replace("yarn_node_partition/", "partition");
            let operator = if target["op"] == "EQ" { "in" } else { "not in" };
            return format!("`{key}` {operator} ({})", values.join(","));
        }
        let (namespace, scope) = (text(&target["namespace"]), text(&constraint["scope"]));
        let count = format!("count({namespace}/`{}`, {scope})", values[0]);
        match (constraint["min"].as_i64().unwrap(), constraint["max"].as_i64().unwrap()) {
            (min, 2_147_483_647) => format!("{count} >= {min}"),
            (min, max) if min == max => format!("{count} == {min}"),
            (0, max) => format!("{count} <= {max}"),
            (min, max) => format!("{count} >= {min} && {count} <= {max}"),
        }
    });
    join(tests.collect(), " && ")
}

/// Hadoop keeps targets and values in sets, so order and repeats do not matter.
fn unordered(expr: &Expr) -> String {
    let set = |parts: &[Expr]| parts.iter().map(unordered).collect::<BTreeSet<_>>();
    match expr {
        Expr::All(parts) => format!("all{:?}", set(parts)),
        Expr::Any(parts) => format!("any{:?}", set(parts)),
        Expr::Not(inner) => format!("!{}", unordered(inner)),
        Expr::OneOf(key, values) => format!("{key}{:?}", BTreeSet::from_iter(values)),
        test => test.to_string(),
    }
}

fn assert_agrees(input: &str, ours: &[SpecEntry], theirs: &[Value]) {
    assert_eq!(ours.len(), theirs.len(), "{input}");
    for (ours, theirs) in ours.iter().zip(theirs) {
        let (tag, count) = ours.tasks.clone().unwrap_or_default();
        assert!(theirs["tag"] == tag && theirs["count"] == count, "{input}");
        let expected = parse(&native(&theirs["constraint"]), Dialect::Native).unwrap();
        assert_eq!(unordered(&ours.constraint), unordered(&expected), "{input}");
    }
}

#[test]
#[ignore = "needs ../shared"]
fn agrees_with_hadoop_and_never_copies_a_quirk() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../shared/yarn/placement-spec-cases.jsonl");
    let mut own_readings = String::new();
    for line in std::fs::read_to_string(path).unwrap().lines() {
        let case: Value = serde_json::from_str(line).unwrap();
        let input = case["input"].as_str().unwrap();
        match (parse_yarn_spec(input), case["specs"].as_array()) {
            (ours, Some(theirs)) if case["quirk"].is_null() => {
                assert_agrees(input, &ours.expect(input), theirs);
            }
            (Ok(ours), _) => {
                let entries: Vec<_> = ours.iter().map(SpecEntry::to_string).collect();
                own_readings += &format!("{input:?}\t{}\n", entries.join("; "));
            }
            (Err(_), _) => {}
        }
    }
    insta::assert_snapshot!("read_beyond_hadoop", own_readings);
}
