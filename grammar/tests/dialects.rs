//! What each dialect reads, and what it says when it cannot.

use heddle_grammar::Dialect::{self, K8s, Native, Yarn};
use heddle_grammar::{MAX_DEPTH, MAX_LENGTH, parse};

#[test]
fn each_dialect_lowers_to_the_native_form() {
    for (dialect, text, native) in [
        (Native, "a or b and not c", "a || b && !c"),
        (Native, "(a||b)&&((c))", "(a || b) && c"),
        (Native, "!a == b", "a != b"),
        (Native, "not a < 3", "!(a < 3)"),
        (Native, "android && order || notable || inner", "android && order || notable || inner"),
        (Native, "count > 3 && has", "count > 3 && has"),
        (Native, "gpu.model not in ('A 100', 2080Ti)", "gpu.model not in (\"A 100\", 2080Ti)"),
        (Native, "example.org/zone == \"us-1a\"", "example.org/zone == us-1a"),
        (Native, "`in` && `a b`", "`in` && `a b`"),
        (Native, r"node =~ '^gpu-\d+'", r#"node =~ "^gpu-\d+""#),
        (Native, "count(self/db,node)==0", "count(db, node) == 0"),
        (Native, "count(allocator, rack) < 3", "count(allocator, rack) < 3"),
        (Native, "count(job/etl/`a/b`, rack) != 1", "count(job/etl/`a/b`, rack) != 1"),
        (K8s, "", "true"),
        (K8s, "a=b, c==d,e!=f", "a == b && c == d && e != f"),
        (K8s, "a in (x,y),b notin (z),c,!d", "a in (x, y) && b != z && has(c) && !has(d)"),
        (K8s, "a=,b>3", "a == \"\" && b > 3"),
        (Yarn, "NOTIN,NODE,a,all/b", "count(a, node) == 0 && count(all/b, node) == 0"),
        (Yarn, "CARDINALITY,RACK,a,1,3", "count(a, rack) >= 1 && count(a, rack) <= 3"),
        (Yarn, "Or(java=11,17 : os != linux)", "java in (11, 17) || os != linux"),
        (Yarn, "IN,NODE,app-id/app_1/db", "count(job/app_1/db, node) >= 1"),
        (Yarn, "IN,NODE,app-tag/etl/db", "count(job-tag/etl/db, node) >= 1"),
        (Yarn, "yarn_node_partition/=gpu", "partition == gpu"),
    ] {
        let expr = parse(text, dialect).unwrap_or_else(|error| panic!("{text}: {error}"));
        assert_eq!(expr.to_string(), native, "{text}");
        assert_eq!(parse(native, Native), Ok(expr));
    }
}

#[test]
fn errors_point_at_the_place_and_say_what_was_expected() {
    let native = [
        "",
        "ssd &&",
        "ssd & fast",
        "zone = east",
        "zone ==",
        "(a || b",
        "a)",
        "a AND b",
        "a in [x]",
        "a in (x,",
        "a in ()",
        "a < east",
        "a == \"open",
        "a =~ \"(\"",
        "has(a",
        "count(db) == 0",
        "count(db, node)",
        "count(db, node) < 1.5",
        "count(team/db, node) < 1",
    ];
    let yarn = [
        "w(1),IN,HOST,a",
        "w(1),IN,NODE",
        "java>=11",
        "w(1),java=17,NOTIN,NODE,w",
        "w(x)",
        "CARDINALITY,NODE,a,5,2",
        "CARDINALITY,NODE,1,2",
        "IN,NODE,app-id/db",
        "a(1):a(2)",
        "a(1):b(2)",
    ];
    let k8s = ["a=b,", "a in x", "a>b", "a=b=c", "a || b"];
    let mut report = String::new();
    let cases: [(Dialect, &[&str]); 3] = [(Native, &native), (Yarn, &yarn), (K8s, &k8s)];
    for (dialect, texts) in cases {
        for text in texts {
            let error = parse(text, dialect).expect_err(text);
            let span = error.span();
            let pointer = " ".repeat(span.start) + &"^".repeat(span.len().max(1));
            report += &format!("{text}\n{pointer} {error}\n");
        }
    }
    insta::assert_snapshot!(report);
}

#[test]
fn plain_classes_that_ignore_case_have_no_limit_of_their_own() {
    assert!(parse(&format!("a =~ '(?i){}'", "[a-z0-9_][^x]".repeat(100)), Native).is_ok());
}

#[test]
fn limits_are_kept_and_named() {
    let nested = |depth| format!("{}a in (x, y){}", "!(".repeat(depth), ")".repeat(depth));
    let deepest = parse(&nested(MAX_DEPTH), Native).unwrap();
    assert_eq!(parse(&deepest.to_string(), Native), Ok(deepest));
    for (dialect, text) in [
        (Native, nested(MAX_DEPTH + 1)),
        (Native, "(".repeat(100_000)),
        (Native, "!".repeat(100_000) + "a"),
        (Native, "a".repeat(MAX_LENGTH + 1)),
        (Native, vec!["a =~ x"; 100].join("||")),
        (Native, "a =~ '(x{1000}){1000}'".to_owned()),
        (Native, format!("a =~ '(?i){}'", r"[\s\S]".repeat(1000))),
        (Yarn, "AND(".repeat(10_000)),
    ] {
        let error = parse(&text, dialect).unwrap_err().to_string();
        assert!(error.contains("limit"), "{error}");
    }
}
