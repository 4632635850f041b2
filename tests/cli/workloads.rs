//! Production traces. `docs/performance.md` has their sources.

use serde_json::Value;

use crate::heddle;

fn total(files: &[&str]) -> Value {
    let paths: Vec<_> = files.iter().map(|file| format!("../shared/workloads/{file}")).collect();
    let arguments =
        ["simulate", "--format", "json"].into_iter().chain(paths.iter().map(String::as_str));
    heddle(&arguments.collect::<Vec<_>>()).json()["total"].take()
}

fn gpu(total: &Value, figure: &str) -> f64 {
    total["resources"]["gpu"][figure].as_f64().unwrap()
}

#[test]
#[ignore = "needs ../shared"]
fn openb_is_packed_tightly() {
    for (file, target) in [("openb/default.yaml", 0.92), ("openb/gpuspec33.yaml", 0.79)] {
        let total = total(&[file]);
        let share = gpu(&total, "allocated") / gpu(&total, "capacity");
        assert!(share >= target, "{file}: {share}");
    }
}

#[test]
#[ignore = "needs ../shared"]
fn lending_cuts_the_delay_on_helios() {
    let (alone, lending) =
        (total(&["helios/cluster.yaml"]), total(&["helios/cluster.yaml", "helios/lend.yaml"]));
    assert!(alone["tasks"]["finished"] == 69_929 && lending["tasks"]["finished"] == 69_929);
    let (before, waiting, lost) =
        (gpu(&alone, "waiting_hours"), gpu(&lending, "waiting_hours"), gpu(&lending, "lost_hours"));
    assert_eq!(before.round(), 22_887.0);
    assert!(
        waiting <= 0.05 * before && waiting + lost <= 0.65 * before,
        "waiting {waiting}, lost {lost}"
    );
}
