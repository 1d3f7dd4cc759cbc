//! `run`: starts a run, joins the one in flight, or collects the one that has ended.

use std::sync::Arc;
use std::time::Duration;

use digline_protocol::{Finished, Progress, Purpose};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::watch;
use tokio::time::Instant;
use tokio_util::either::Either;

use super::{Repository, Request, departure};
use crate::analysis::compare::compare;
use crate::answer::{self, Frame, Rendered};
use crate::refusal::{Result, blocking, refusal};
use crate::suite::{Flight, Seat, Suite, acknowledge};
use crate::words::some_of;

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    /// The planned number of calls to the target. Leave it out to learn it; nothing is spent then.
    #[schemars(with = "Option<u64>")]
    pub acknowledge_calls: Option<Value>,
    /// Return after this long with the progress so far. The run goes on; repeat the call to join or
    /// collect it. Default: wait for the end.
    pub wait_seconds: Option<f64>,
    /// true finishes an interrupted run, paying only for the rest. false starts a new run instead.
    pub resume: Option<bool>,
    /// Set by a cursor.
    #[schemars(skip)]
    key: Option<String>,
}

pub async fn answer(
    repository: &Arc<Repository>,
    request: Request,
    progress: &watch::Sender<Progress>,
) -> Result<Rendered> {
    let args: Args = request.parse()?;
    let wait = args.wait_seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    let deadline = wait.and_then(|wait| Instant::now().checked_add(wait));
    let mut seat = take_seat(repository, &request, args).await?;
    wait_for(&mut seat, deadline, progress).await;
    let flight = Arc::clone(&seat.flight);
    let state = seat.leave();
    let (repository, frame) = (Arc::clone(repository), repository.frame(request));
    match state.outcome.transpose()? {
        Some(finished) => blocking(move || verdict(&repository, &flight, &finished, &frame)).await,
        None => answer::running(
            state.key.as_deref(),
            state.progress,
            flight.suite.plan()?.target_calls(),
            &frame,
        ),
    }
}

async fn take_seat(repository: &Arc<Repository>, request: &Request, args: Args) -> Result<Seat> {
    let arrived = std::time::Instant::now();
    let _permit = repository.departures.acquire().await;
    let may_start =
        args.acknowledge_calls.is_some() && args.resume != Some(true) && request.cursor.is_none();
    let (suite, engaged) = repository
        .suites
        .open(&request.suite, if may_start { Purpose::Run } else { Purpose::Read })
        .await?;
    let slot = repository.flights.slot(&suite).await;
    let (shared, is_next_page) = (Arc::clone(repository), request.cursor.is_some());
    // The slot goes along, so that a cancel cannot free it while a worker is loading.
    let (mut slot, boarding) = blocking(move || {
        let joined = match slot.as_ref() {
            // A cursor only ever reads: it cannot start a run.
            Some(flight) if is_next_page && flight.state().key == args.key => Some(flight.seat()),
            _ if is_next_page => {
                return Err(refusal!("that answer is no longer kept. Call explain with its key."));
            }
            Some(flight) if flight.is_open(arrived) => join(flight, &suite, &args)?,
            _ => None,
        };
        let boarding = match joined {
            Some(seat) => Either::Left(seat),
            None => {
                Either::Right(departure::clear(&shared, suite, engaged, slot.as_deref(), &args)?)
            }
        };
        Ok((slot, boarding))
    })
    .await?;
    // Not in the blocking part, which a cancel does not stop.
    let seat = match boarding {
        Either::Left(joined) => joined,
        Either::Right(cleared) => repository.flights.launch(cleared, repository.limits.jobs)?,
    };
    *slot = Some(Arc::clone(&seat.flight));
    Ok(seat)
}

/// `None` if the run has ended and its result no longer describes this suite.
fn join(flight: &Arc<Flight>, suite: &Suite, args: &Args) -> Result<Option<Seat>> {
    let state = flight.state();
    let run = state.key.map_or("a run".into(), |key| format!("the run {key}"));
    let mut changed: Vec<String> =
        flight.suite.changed_since_load().into_iter().map(String::from).collect();
    if flight.suite.path != suite.path {
        changed.push(format!("the suite's own file, from {} to {}", flight.suite.path, suite.path));
    }
    match (changed.is_empty(), state.outcome.is_some()) {
        (false, true) => Ok(None),
        (false, false) => Err(refusal!(
            "{run} is in flight, and measures the code as it was before these changed: {}. Call again when it has ended.",
            some_of(changed)
        )),
        (true, has_ended) => {
            let stage = if has_ended {
                "has ended, and that call collects it"
            } else {
                "is in flight, and that call joins it"
            };
            let free = format!("It pays nothing: {run} {stage}.");
            acknowledge(flight.suite.plan()?, args.acknowledge_calls.as_ref(), None)
                .map_err(|probe| probe.adding(&free))?;
            Ok(Some(flight.seat()))
        }
    }
}

/// Waits at least until the run has a key, so that there is something to name.
async fn wait_for(seat: &mut Seat, deadline: Option<Instant>, progress: &watch::Sender<Progress>) {
    let _ = seat.state.wait_for(|state| state.key.is_some() || state.outcome.is_some()).await;
    let ended = seat.state.wait_for(|state| {
        progress
            .send_if_modified(|known| std::mem::replace(known, state.progress) != state.progress);
        state.outcome.is_some()
    });
    match deadline {
        Some(deadline) => drop(tokio::time::timeout_at(deadline, ended).await),
        None => drop(ended.await),
    }
}

fn verdict(
    repository: &Repository,
    flight: &Flight,
    finished: &Finished,
    frame: &Frame,
) -> Result<Rendered> {
    let shelf = repository.store.shelf(&flight.suite)?;
    let (run, baseline) = (shelf.run(&finished.key)?, shelf.baseline());
    let comparison = match &baseline {
        Ok(baseline) => baseline
            .as_ref()
            .map(|baseline| compare(&run, baseline, &flight.suite.facts))
            .transpose(),
        Err(refusal) => Err(refusal.clone()),
    };
    answer::finished(flight, finished, &run, comparison, frame)
}
