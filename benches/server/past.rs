//! The usual load, beside questions about a month's use and an export of a million runs.

use std::path::Path;
use std::time::{Duration, Instant, UNIX_EPOCH};

use serde_json::{Value, json};
use tokio::task::JoinSet;
use tokio::time::sleep;

use crate::http::Endpoint;
use crate::load::{self, PHASE};
use crate::policies::node;
use crate::process::Server;

const ACCOUNTS: i64 = 2000;
const DAYS: i64 = 31;
const HOUR: i64 = 3_600_000;

const RUNS_TO_EXPORT: u64 = 1_000_000;

/// Writes the ledger of a month in which each account has run a task of half an hour in every hour.
/// That is 1,488,000 tasks. Nothing can make a server live through a month any sooner.
pub(crate) fn fill_ledger(folder: &Path) {
    drop(Server::start(folder, load::CLUSTER));
    let mut database = rusqlite::Connection::open(folder.join("heddle-data/heddle.db")).unwrap();
    let rows = database.transaction().unwrap();
    let hours = DAYS * 24;
    let first = (UNIX_EPOCH.elapsed().unwrap().as_millis() as i64 / HOUR - hours) * HOUR;
    rows.execute("UPDATE coverage SET usage_since = ?", [first]).unwrap();
    // As the meter is when the task of that hour has ended.
    let meter = |hour: i64| {
        let dial = |thousandths: i128| {
            let used = thousandths * i128::from((hour + 1) * HOUR / 2);
            format!(r#"{{"held":0,"used":{used},"lost":0}}"#)
        };
        let (at, cpu, memory) = (first + hour * HOUR + HOUR / 2, dial(2000), dial(4000 << 30));
        format!(
            r#"{{"at":{at},"tasks":0,"evictions":0,"resources":{{"cpu":{cpu},"memory":{memory}}}}}"#
        )
    };
    for id in 1..=ACCOUNTS {
        let lender = if id % 5 == 0 { "pool" } else { "default" };
        let (queue, user, idle_since) =
            (format!("q{}", id % 8), format!("u{id}"), first + hours * HOUR - HOUR / 2);
        let sql = "INSERT INTO accounts VALUES (?, ?, 'default', ?, ?, ?, ?, ?)";
        rows.execute(sql, (id, lender, queue, user, first, idle_since, meter(hours - 1))).unwrap();
        let mut insert = rows.prepare_cached("INSERT INTO readings VALUES (?, ?, ?, ?)").unwrap();
        for hour in 1..hours {
            let until = first + hour * HOUR;
            let grain = if until % (24 * HOUR) == 0 { 3 } else { 2 };
            insert.execute((id, until, grain, meter(hour - 1))).unwrap();
        }
    }
    rows.commit().unwrap();
}

/// Asks again and again for a whole phase, and prints how long an answer takes.
async fn keep_asking(viewer: &Endpoint, path: &str) -> Vec<u8> {
    let (mut connection, began, mut count) = (viewer.connect().await, Instant::now(), 0);
    loop {
        let answer = connection.send("GET", path, "").await;
        count += 1;
        if began.elapsed() > PHASE {
            println!("{path} takes {:.2?}, for {} bytes", began.elapsed() / count, answer.len());
            return answer;
        }
    }
}

async fn finished_runs(admin: &Endpoint) -> u64 {
    let metrics =
        String::from_utf8(admin.connect().await.send("GET", "metrics", "").await).unwrap();
    let line =
        metrics.lines().find_map(|it| it.strip_prefix(r#"heddle_events_total{event="finished"} "#));
    line.unwrap().parse().unwrap()
}

pub(crate) async fn run(server: &Server, admin: &Endpoint, running: &mut JoinSet<()>) {
    let latencies = load::start(admin, node, running).await;
    latencies.measure(sleep(PHASE)).await.print("alone", server);

    let mut answer = Vec::new();
    let asking = async { answer = keep_asking(admin, "usage?from=40d&user=u1").await };
    latencies.measure(asking).await.print("one user's month", server);
    let usage: Value = serde_json::from_slice(&answer).unwrap();
    assert_eq!(usage["rows"][0]["hours"]["cpu"], json!((DAYS * 24) as f64));
    for (name, by) in
        [("by lender and borrower", "lender,borrower"), ("by user and day", "user,day")]
    {
        let path = format!("usage?from=30d&by={by}");
        latencies
            .measure(async { drop(keep_asking(admin, &path).await) })
            .await
            .print(name, server);
    }

    while finished_runs(admin).await < RUNS_TO_EXPORT {
        sleep(Duration::from_secs(1)).await;
    }
    latencies
        .measure(async { drop(keep_asking(admin, "export").await) })
        .await
        .print("an export", server);
}
