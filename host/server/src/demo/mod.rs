//! A made-up cluster, and a framework that keeps it busy.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use heddle_scenario::Module;
use heddle_scenario::requests;
use serde_json::json;

use crate::access::{Caller, Role};
use crate::engine::{Engine, Handle, JobFilter, Report};
use crate::error::{Error, Result};
use crate::model::SlotName;
use crate::paging::Paging;
use crate::policies::{Code, Loader, Source};
use crate::store::Folder;

const NAME: &str = "demo";

const TICK: Duration = Duration::from_secs(1);

/// A running task finishes in one of this many ticks.
const MEAN_TICKS: u32 = 40;

/// Research comes and goes in turns of this many ticks, so that loans are made and reclaimed.
const TURN: u64 = 45;

/// Each queue's user, the resources and the constraint of its tasks, and how many of them it keeps live.
const TEAMS: [(&str, &str, [u32; 2], &str, i64); 5] = [
    ("research.vision", "vision", [8, 4], "gpu.model == A100", 7),
    ("research.speech", "speech", [8, 2], "ssd", 8),
    ("reports", "reports", [4, 1], "has(gpu.model)", 44),
    ("finance", "finance", [16, 0], "region == eu", 5),
    ("default", "web", [4, 0], "has(rack)", 24),
];

pub(crate) fn write_file(folder: &Folder) -> Result<PathBuf> {
    let path = folder.path.join("demo.yaml");
    if !path.exists() {
        if folder.database().exists() {
            return Err(Error::conflict(format!(
                "{} holds a real server's data, which a demo would fill with its own",
                folder.path.display()
            )));
        }
        fs::write(&path, include_str!("cluster.yaml")).map_err(Error::storage)?;
    }
    Ok(path)
}

/// Starts the load, and returns a viewer's token.
pub(crate) async fn start(engine: &Handle, loader: &Loader) -> Result<String> {
    let config = json!({"loans": [{"from": "*", "max": "50%", "grace": "5s"}]}).to_string();
    let code = Code::Named(Module::Builtin("tenants".into()));
    let candidate = Source::new(code, config, Default::default());
    loader.shadow(NAME, &SlotName::Sharing, Some(candidate)).await?;
    let viewer = engine.write(|it| {
        _ = it.revoke_token(NAME, NAME);
        it.create_token(NAME, NAME, Role::Viewer {}, None)
    });
    let (viewer, engine) = (viewer.await?, engine.clone());
    engine.write(|it| step(it, 0)).await?;
    tokio::spawn(async move {
        for tick in 1.. {
            tokio::time::sleep(TICK).await;
            // Someone who edits the file may have taken a queue or a node away.
            _ = engine.write(move |it| step(it, tick)).await;
        }
    });
    Ok(viewer.token.unwrap_or_default())
}

fn step(engine: &mut Engine, tick: u64) -> Result<()> {
    let caller = Caller::new(NAME, Role::Admin {});
    for (queue, user, [cpu, gpu], require, wanted) in TEAMS {
        let filter = JobFilter {
            queue: Some(queue.into()),
            user: Some(user.into()),
            ..JobFilter::default()
        };
        let mut live = 0;
        for job in engine
            .list_jobs(&filter, &Paging::default())?
            .items
            .into_iter()
            .filter(|it| it.ended.is_none())
        {
            live += job.counts.pending + job.counts.running;
            for task in engine
                .job_view(&job.name)
                .describe_tasks()
                .into_iter()
                .filter(|it| it.run.is_some() && fastrand::u32(..MEAN_TICKS) == 0)
            {
                _ = engine.report_task(
                    &caller,
                    &(job.name.clone(), task.name, task.index),
                    task.run,
                    Report::Finished,
                );
                engine.take_consequences();
            }
        }
        let is_away = queue.starts_with("research") && (tick / TURN).is_multiple_of(2);
        while live < if is_away { 2 } else { wanted } {
            let count = fastrand::i64(1..=wanted / 3 + 1);
            let task = json!({"name": "worker", "count": count, "resources": {"cpu": cpu, "gpu": gpu}, "require": require});
            let body = json!({"name": format!("{user}-{}", engine.last_event()), "queue": queue, "user": user, "tasks": [task]}).to_string();
            live += count;
            _ = engine.submit(None, body.clone(), requests::job(&body)?);
        }
    }
    if tick.is_multiple_of(15) {
        // The last of them has booted something else.
        for (node, digit) in [("vault-1", "7"), ("vault-2", "7"), ("vault-3", "b")] {
            let mut claims =
                requests::claims(&json!({"pcrs": {"7": digit.repeat(64)}}).to_string())?;
            claims.attestor = Some(NAME.into());
            _ = engine.take_evidence(node, claims, engine.now());
        }
    }
    Ok(())
}
