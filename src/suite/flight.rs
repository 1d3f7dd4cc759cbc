//! Runs in flight. A run belongs to the server, not to the call that started it, so that a
//! repeated call joins it instead of paying again.

use std::collections::HashMap;
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Instant;

use digline_protocol::{Finished, Progress, Reply, Request};
use tokio::sync::{OwnedMutexGuard, Semaphore, watch};
use tokio_util::sync::CancellationToken;

use super::worker::{Lost, Worker};
use super::{Acknowledged, Claim, Engaged, Suite, failure, locked};
use crate::refusal::{Refusal, Result, refusal};
use crate::words::count;

const FLIGHTS_AT_ONCE: usize = 8;

/// A suite's last run on this server. Holding it keeps other calls from starting one.
type Slot = tokio::sync::Mutex<Option<Arc<Flight>>>;

pub struct Flights {
    slots: Mutex<HashMap<(String, String), Arc<Slot>>>,
    permits: Arc<Semaphore>,
    /// Cancelled when the client has gone.
    pub closing: CancellationToken,
}

/// All that a run needs before it may spend.
pub struct Cleared {
    pub suite: Arc<Suite>,
    /// The worker that loaded `suite`.
    pub engaged: Engaged,
    pub paid_for: Acknowledged,
    pub claim: Claim,
    pub resumed: bool,
}

pub struct Flight {
    /// The load that executes.
    pub suite: Arc<Suite>,
    pub resumed: bool,
    state: watch::Sender<State>,
    lifeline: UnixStream,
    seats: AtomicUsize,
    stopped: AtomicBool,
    /// When a call was first given the outcome.
    delivered: OnceLock<Instant>,
}

#[derive(Clone, Default)]
pub struct State {
    pub key: Option<String>,
    pub progress: Progress,
    pub outcome: Option<Result<Finished>>,
}

/// One call's wait for a run. When the last one is dropped, as by a cancel, the run stops.
pub struct Seat {
    pub flight: Arc<Flight>,
    pub state: watch::Receiver<State>,
    stops_run: bool,
}

impl Default for Flights {
    fn default() -> Self {
        let permits = Arc::new(Semaphore::new(FLIGHTS_AT_ONCE));
        Self { slots: Mutex::default(), permits, closing: CancellationToken::new() }
    }
}

impl Flights {
    pub async fn slot(&self, suite: &Suite) -> OwnedMutexGuard<Option<Arc<Flight>>> {
        let address = (suite.facts.tenant.clone(), suite.facts.name.clone());
        let slot = Arc::clone(locked(&self.slots).entry(address).or_default());
        let slot = slot.lock_owned().await;
        if let Some(flight) = slot.as_ref().filter(|flight| flight.stopped.load(SeqCst)) {
            let _ = flight.state.subscribe().wait_for(|state| state.outcome.is_some()).await;
        }
        slot
    }

    pub fn launch(&self, cleared: Cleared, jobs: usize) -> Result<Seat> {
        let Cleared { suite, mut engaged, paid_for, claim, resumed } = cleared;
        let permit = Arc::clone(&self.permits).try_acquire_owned().map_err(|_| {
            refusal!("{FLIGHTS_AT_ONCE} runs are in flight, the most that one server starts. Call again when one has ended.")
        })?;
        let worker = &engaged.worker;
        let lifeline =
            worker.open_wall(&claim.runs).and_then(|()| worker.lifeline()).map_err(|error| {
                refusal!(
                    "cannot open {} to the run: {error}. Nothing was spent. Make it writable.",
                    claim.runs.display()
                )
            })?;
        if self.closing.is_cancelled() {
            return Err(refusal!("the client has gone, so the run was not started."));
        }
        let flight = Arc::new(Flight {
            suite,
            resumed,
            state: watch::Sender::default(),
            lifeline,
            seats: AtomicUsize::new(0),
            stopped: AtomicBool::new(false),
            delivered: OnceLock::new(),
        });
        let followed = Arc::clone(&flight);
        let follow = tokio::task::spawn_blocking(move || {
            engaged.worker.send(&Request::Measure {
                calls: paid_for.calls(),
                jobs,
                runs: claim.runs.clone(),
            });
            let outcome = followed.follow(&mut engaged.worker);
            // Python's shutdown is waited for only if it could still change the answer.
            let leaving = (outcome.is_ok() && engaged.is_confined()).then_some(engaged);
            drop(claim);
            followed.state.send_modify(|state| state.outcome = Some(outcome));
            drop((leaving, permit));
        });
        let (watched, closing) = (Arc::clone(&flight), self.closing.clone());
        tokio::spawn(async move {
            if closing.run_until_cancelled(follow).await.is_none() {
                watched.stop();
            }
        });
        Ok(flight.seat())
    }
}

impl Flight {
    pub fn state(&self) -> State {
        self.state.borrow().clone()
    }

    /// Whether a call that `arrived` then can mean this run: nobody had yet been told of its end.
    pub fn is_open(&self, arrived: Instant) -> bool {
        match self.state.borrow().outcome {
            Some(Err(_)) if self.stopped.load(SeqCst) => false,
            _ => self.delivered.get().is_none_or(|delivered| *delivered > arrived),
        }
    }

    pub fn seat(self: &Arc<Self>) -> Seat {
        self.seats.fetch_add(1, SeqCst);
        Seat { flight: Arc::clone(self), state: self.state.subscribe(), stops_run: true }
    }

    fn stop(&self) {
        self.stopped.store(true, SeqCst);
        let _ = self.lifeline.shutdown(Shutdown::Both);
    }

    fn follow(&self, worker: &mut Worker) -> Result<Finished> {
        const SUBJECT: &str = "the run stopped";
        loop {
            let stop = match worker.receive(None) {
                Ok(Reply::Started { key }) => {
                    self.state.send_modify(|state| state.key = Some(key));
                    continue;
                }
                Ok(Reply::Progress(progress)) => {
                    self.state.send_modify(|state| state.progress = progress);
                    continue;
                }
                Ok(Reply::Finished(finished)) => return Ok(finished),
                Ok(Reply::Failed(failure)) => {
                    failure::refusal(SUBJECT, &failure, &worker.interpreter)
                }
                _ if self.stopped.load(SeqCst) => refusal!("{SUBJECT}: it was cancelled."),
                other => {
                    refusal!("{SUBJECT}: its process {}.", other.err().unwrap_or(Lost::Ended(None)))
                }
            };
            return Err(self.with_what_was_kept(stop));
        }
    }

    fn with_what_was_kept(&self, stop: Refusal) -> Refusal {
        match self.state() {
            State { key: Some(key), progress, .. } if progress.cases_total > 0 || self.resumed => {
                let kept = progress.cases_done + self.suite.plan().map_or(0, |plan| plan.reused);
                let sentence = format!(
                    "No run was stored, but the journal of {key} keeps {}. Once the cause is gone, call run with resume=true.",
                    count(kept, "finished case")
                );
                stop.adding(&sentence).with("key", key).with("cases_kept", kept)
            }
            _ => stop.adding("No case was started, so nothing was spent and nothing was kept."),
        }
    }
}

impl Seat {
    /// Stops waiting, and lets the run go on. If it has ended, the next call starts a new one.
    pub fn leave(mut self) -> State {
        self.stops_run = false;
        let state = self.flight.state();
        if state.outcome.is_some() {
            self.flight.delivered.get_or_init(Instant::now);
        }
        state
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        if self.flight.seats.fetch_sub(1, SeqCst) == 1 && self.stops_run {
            self.flight.stop();
        }
    }
}
