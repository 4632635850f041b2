//! Jobs and their tasks.

use std::time::Duration;

use axum::Json;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use heddle_scenario::requests;
use heddle_wire::spec::JobSpec;
use tokio::time::Instant;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::extract::{Named, Payload, from_json};
use super::{App, Params};
use crate::access::{Caller, Right};
use crate::api::query::{Cancelling, Fence, Focus, JobListing, Polling};
use crate::api::{Counts, Explanation, Info, Job, JobState, JobUpdate, Page};
use crate::clock::seconds;
use crate::embed::Hindrance;
use crate::engine::{Engine, JobFilter, Report, Request};
use crate::error::{Error, Result};
use crate::paging::Paging;

const DEFAULT_WAIT: Duration = Duration::from_secs(30);
const MAX_WAIT: Duration = Duration::from_secs(300);
const MAX_REQUESTS: usize = 1000;

pub(super) fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(list_jobs, submit_job))
        .routes(routes!(get_job, update_job, cancel_job))
        .routes(routes!(job_info))
        .routes(routes!(explain_job))
        .routes(routes!(finish_task))
        .routes(routes!(release_task))
}

/// Submits a job. The same body again changes nothing, and gets 200.
#[utoipa::path(post, path = "/v1/jobs", request_body = JobSpec, responses((status = 201, body = Job), (status = 200, body = Job)))]
async fn submit_job(
    State(app): State<App>,
    caller: Caller,
    body: Payload,
) -> Result<(StatusCode, Json<Job>)> {
    caller.require(Right::HaveJobs)?;
    let (mut job, json) =
        body.parse(|json| Ok((requests::new_job(json)?, json.to_owned()))).await?;
    job.spec.user = job.spec.user.or(caller.user().map(String::from));
    caller.require(Right::ChangeJobOf(job.spec.user.as_deref()))?;
    let is_timed =
        job.submit != heddle_core::Time::ZERO || job.durations.iter().any(Option::is_some);
    let (name, own) = (job.spec.name.clone(), caller.clone());
    let submitted = app.engine.write_paced(
        &caller,
        move |it| Ok((it.submit(Some(&own), json, job)?, own, name)),
        |it, (is_new, own, name)| {
            Ok((is_new, it.describe_job(&own, &name)?, it.begin_review(&name)))
        },
    );
    let (is_new, mut job, review) = submitted.await?;
    if let Some(review) = review {
        job.warnings = app.engine.finish_review(&caller, review).await;
    }
    job.warnings.extend(is_timed.then(|| {
        "a server ignores `submit` and `duration`: a task runs until it is finished".into()
    }));
    Ok((if is_new { StatusCode::CREATED } else { StatusCode::OK }, Json(job)))
}

/// Jobs by name. A submitter sees its user's.
#[utoipa::path(get, path = "/v1/jobs", params(JobListing), responses((status = 200, body = Page<Job>)))]
async fn list_jobs(
    State(app): State<App>,
    caller: Caller,
    Params(listing): Params<JobListing>,
) -> Result<Json<Page<Job>>> {
    caller.require(Right::ListJobs)?;
    let JobListing { state, waiting, queue, user, after, limit } = listing;
    let filter =
        JobFilter { state, waiting, queue, user: user.or(caller.user().map(String::from)) };
    caller.require(Right::ExplainJobOf(filter.user.as_deref()))?;
    let paging = Paging { after, limit };
    app.engine.read_paced(&caller, move |it| it.list_jobs(&filter, &paging)).await.map(Json)
}

/// A job's state.
#[utoipa::path(get, path = "/v1/jobs/{name}", params(("name" = String, Path)), responses((status = 200, body = Job)))]
async fn get_job(State(app): State<App>, caller: Caller, Named(name): Named) -> Result<Json<Job>> {
    app.engine.read(move |it| it.describe_job(&caller, &name)).await.map(Json)
}

/// Resizes a job, moves it, or changes what an open job asks for.
#[utoipa::path(patch, path = "/v1/jobs/{name}", params(("name" = String, Path)), request_body = JobUpdate, responses((status = 200, body = Job)))]
async fn update_job(
    State(app): State<App>,
    caller: Caller,
    Named(name): Named,
    body: Payload,
) -> Result<Json<Job>> {
    caller.require(Right::HaveJobs)?;
    let (update, requests) = body.parse(read_update).await?;
    let is_move = update.queue.is_some() || update.priority.is_some();
    let is_for_open_job = !(update.finish.is_empty() && requests.is_empty());
    let kinds = [!update.tasks.is_empty(), is_move, is_for_open_job];
    if kinds.into_iter().filter(|is_given| *is_given).count() > 1 {
        return Err(Error::invalid(
            "give either `tasks`, or `queue` and `priority`, or `finish` and `requests`",
        ));
    }
    if !is_move && !is_for_open_job {
        return app.engine.resize_job(&caller, &name, update).await.map(Json);
    }
    let own = caller.clone();
    let change = move |engine: &mut Engine| {
        if is_move {
            engine.move_own_job(&own, &name, update.queue, update.priority)?;
        } else {
            engine.change_open_job(&own, &name, update.finish, requests)?;
        }
        Ok((own, name))
    };
    let answer =
        |engine: &mut Engine, (own, name): (Caller, String)| engine.describe_job(&own, &name);
    app.engine.write_paced(&caller, change, answer).await.map(Json)
}

fn read_update(json: &str) -> Result<(JobUpdate, Vec<Request>)> {
    let mut update: JobUpdate = from_json(json)?;
    if update.requests.len() > MAX_REQUESTS || update.finish.len() > MAX_REQUESTS {
        let cause = format!("`requests` and `finish` each have a limit of {MAX_REQUESTS} items");
        return Err(Error::invalid(cause));
    }
    let mut all = Vec::new();
    let mut pattern_bytes = 0;
    for (position, request) in std::mem::take(&mut update.requests).into_iter().enumerate() {
        let json = request.to_string();
        let refuse = |cause| Error::invalid(cause).about(format!("requests[{position}]"));
        let tasks = requests::tasks(&json, true).map_err(|error| refuse(error.message))?;
        pattern_bytes +=
            tasks.require.iter().chain(&tasks.prefer).map(|it| it.pattern_bytes()).sum::<usize>();
        if pattern_bytes > requests::MAX_PATTERN_BYTES {
            return Err(refuse("the requests' patterns are over the limit of one job's".into()));
        }
        all.push(Request { tasks, json });
    }
    Ok((update, all))
}

/// Cancels a job. Its room is free at once.
#[utoipa::path(delete, path = "/v1/jobs/{name}", params(("name" = String, Path), Cancelling), responses((status = 200, body = Job)))]
async fn cancel_job(
    State(app): State<App>,
    caller: Caller,
    Named(name): Named,
    Params(how): Params<Cancelling>,
) -> Result<Json<Job>> {
    app.engine.cancel(&caller, &name, how.forget).await.map(Json)
}

/// Where each of a job's tasks is.
#[utoipa::path(get, path = "/v1/jobs/{name}/info", params(("name" = String, Path), Polling), responses((status = 200, body = Info)))]
async fn job_info(
    State(app): State<App>,
    caller: Caller,
    Named(name): Named,
    Params(polling): Params<Polling>,
) -> Result<Response> {
    let wait = polling.wait.as_deref().map_or(Ok(DEFAULT_WAIT), heddle_units::parse_duration);
    let end = Instant::now() + wait.map_err(|it| Error::invalid(it).about("wait"))?.min(MAX_WAIT);
    let view = loop {
        // The token may have been revoked during the wait.
        let (own, name) = (app.engine.shared.caller(&caller.hash)?, name.clone());
        let (view, changes) =
            app.engine.read_paced(&caller, move |it| it.watch_job(&own, &name)).await?;
        let Some(mut changes) = changes.filter(|_| polling.after == Some(view.summary.revision))
        else {
            break view;
        };
        tokio::select! {
            _ = changes.changed() => {}
            () = tokio::time::sleep_until(end) => break view,
            () = app.stopping() => break view,
        }
    };
    let json =
        app.chores.run(&caller.allowance, view.is_slow_to_write(), move || view.json()).await?;
    Ok(([(header::CONTENT_TYPE, "application/json")], json).into_response())
}

/// Why a job waits, as `heddle explain --format json` prints it.
#[utoipa::path(get, path = "/v1/jobs/{name}/explain", params(("name" = String, Path), Focus), responses((status = 200, body = Explanation)))]
async fn explain_job(
    State(app): State<App>,
    caller: Caller,
    Named(name): Named,
    Params(focus): Params<Focus>,
) -> Result<Json<Explanation>> {
    let own = name.clone();
    let name = match app.engine.read(move |it| Ok((it.resolve(&own), it.now()))).await? {
        (Ok(name), _) => name,
        (Err(Hindrance { code, message }), now) => {
            caller.require(Right::ReadAll)?;
            return Ok(Json(Explanation {
                job: name,
                at: seconds(now),
                state: JobState::Pending.code().into(),
                summary: message,
                reason: Some(code.into()),
                waiting: Vec::new(),
                evictions: Vec::new(),
            }));
        }
    };
    let look_up = || {
        let (own, name) = (caller.clone(), name.clone());
        app.engine.read(move |it| {
            Ok((it.find_job(&own, &name, |_, user| Right::ExplainJobOf(user))?.summary, it.now()))
        })
    };
    look_up().await.map_err(|error| match app.reserved.job_names {
        Some(advice) if error.status == StatusCode::NOT_FOUND => error.adding(advice),
        _ => error,
    })?;
    let explanation = app.engine.explain(&caller, &name, focus.node.as_deref()).await?;
    // Again, since the name may have passed to another user's job meanwhile.
    let (job, now) = look_up().await?;
    let (waiting, evictions) = explanation.map(|it| (it.waiting, it.evictions)).unwrap_or_default();
    let Counts { pending, running, finished, .. } = job.counts;
    let summary = match job.state {
        JobState::Finished => "it has finished".into(),
        JobState::TimedOut => "it has reached its time limit".into(),
        JobState::Cancelled => "it was cancelled".into(),
        _ if job.open => format!("{pending} pending, {running} running"),
        _ => format!("{pending} pending, {running} running, {finished} finished"),
    };
    Ok(Json(Explanation {
        job: job.name,
        at: seconds(now),
        state: if pending > 0 { JobState::Pending } else { job.state }.code().into(),
        summary,
        reason: waiting.first().map(|it| it.reason.code().into()),
        waiting: waiting.iter().map(heddle_scenario::describe_waiting).collect(),
        evictions: evictions.iter().map(heddle_scenario::describe_evicting).collect(),
    }))
}

type TaskPath = Named<(String, String, u32)>;

/// Says that a task is done.
#[utoipa::path(
    post, path = "/v1/jobs/{name}/tasks/{task}/{index}/finish",
    params(("name" = String, Path), ("task" = String, Path), ("index" = u32, Path), Fence), responses((status = 204))
)]
async fn finish_task(
    State(app): State<App>,
    caller: Caller,
    Named(task): TaskPath,
    Params(fence): Params<Fence>,
) -> Result<StatusCode> {
    app.engine
        .write(move |it| it.report_task(&caller, &task, fence.run, Report::Finished))
        .await
        .map(|()| StatusCode::NO_CONTENT)
}

/// Says that a task has stopped before it was done, after an eviction or a failure. It waits again.
#[utoipa::path(
    post, path = "/v1/jobs/{name}/tasks/{task}/{index}/release",
    params(("name" = String, Path), ("task" = String, Path), ("index" = u32, Path), Fence), responses((status = 204))
)]
async fn release_task(
    State(app): State<App>,
    caller: Caller,
    Named(task): TaskPath,
    Params(fence): Params<Fence>,
) -> Result<StatusCode> {
    app.engine
        .write(move |it| it.report_task(&caller, &task, fence.run, Report::Released))
        .await
        .map(|()| StatusCode::NO_CONTENT)
}
