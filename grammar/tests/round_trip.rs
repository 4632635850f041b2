//! Whatever parses prints as text that parses to the same tree, and nothing panics.

use heddle_grammar::{Dialect, Expr, parse};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn word() -> impl Strategy<Value = String> {
    prop_oneof![
        "[a-c./_-]{1,3}",
        "and|or|not|in|true|has|count|skew|where|all",
        r#"[a\\"'` (é]{1,4}"#,
        ".+"
    ]
}

fn expr() -> impl Strategy<Value = Expr> {
    let quoted = || word().prop_map(|text| text.replace('\\', r"\\").replace('`', r"\`"));
    let written = (quoted(), quoted(), 0..5_usize).prop_map(|(a, b, form)| {
        let forms = [
            format!("`{a}` >= v1.2"),
            format!("`{a}` < -1.5Gi"),
            format!(r#"`{a}` =~ "\d\\\\\"""#),
            format!("count(`{a}`, `{b}`) != 2"),
            format!("skew(all/`{a}`, `{b}`, domains 3, where `{a}` || has(`{b}`)) < 2"),
            format!("count(job-tag/`{a}`/`{b}`, rack) <= 2"),
        ];
        parse(&forms[form], Dialect::Native).unwrap()
    });
    let test = prop_oneof![
        any::<bool>().prop_map(Expr::Constant),
        word().prop_map(Expr::Flag),
        word().prop_map(Expr::Has),
        (word(), prop::collection::vec(word(), 1..4)).prop_map(|(key, set)| Expr::OneOf(key, set)),
        written,
    ];
    test.prop_recursive(5, 40, 4, |inner| {
        prop_oneof![
            inner.clone().prop_map(|expr| !expr),
            prop::collection::vec(inner.clone(), 0..4).prop_map(Expr::all),
            prop::collection::vec(inner, 0..4).prop_map(Expr::any),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn printed_trees_parse_back(expr in expr()) {
        prop_assert_eq!(parse(&expr.to_string(), Dialect::Native), Ok(expr));
    }

    #[test]
    fn any_text_parses_or_points_inside_itself(
        text in r#"(a|é|1|in|IN,NODE|AND|count|[()!=<,:/ "`\\]|&&){0,10}"#,
    ) {
        for dialect in [Dialect::Native, Dialect::Yarn, Dialect::K8s] {
            match parse(&text, dialect) {
                Ok(expr) => prop_assert_eq!(parse(&expr.to_string(), Dialect::Native), Ok(expr)),
                Err(error) => prop_assert!(text.get(error.span()).is_some()),
            }
        }
    }
}
