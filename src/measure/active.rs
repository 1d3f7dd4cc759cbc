//! A run that this server started. It belongs to the server, not to the call that started it, so
//! that a repeated call joins it instead of paying again.

use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use digline_protocol::{Job, Measured, Plan, Progress, Unfiltered, locked};
use tokio::sync::watch;

use super::request::Work;
use super::step::Stage;
use crate::refusal::Refusal;
use crate::store::record::Record;
use crate::suite::Suite;
use crate::suite::changes::{Modified, since_load, since_record};
use crate::worker::Stopper;

/// A call that has waited longer may have been given up by its client, without a cancel.
const LONG_WAIT: Duration = Duration::from_secs(30);

/// A run, a trial or a rejudging, from its start until the server forgets it.
pub struct ActiveRun {
    /// The load that executes.
    pub suite: Arc<Suite>,
    pub work: Work,
    pub job: Job,
    pub plan: Plan,
    pub(super) state: watch::Sender<RunState>,
    pub(super) record: Mutex<Record>,
    stopper: Stopper,
    waiters: AtomicUsize,
    is_stopped: AtomicBool,
    delivery: Mutex<Option<Delivery>>,
}

/// How far a run is.
#[derive(Clone, Default)]
pub struct RunState {
    pub key: Option<String>,
    pub progress: Progress,
    pub ending: Option<Arc<Ending>>,
}

/// How a run ended.
pub enum Ending {
    /// It is whole, and stored unless it is a trial. digline's own answer is absent if the worker
    /// was ended in the moment between the two.
    Finished(Measured, Option<Unfiltered>),
    /// Too many cases in a row raised.
    GaveUp(Measured),
    Stopped,
    Failed(Refusal),
}

/// When a call was first given a run's result.
#[derive(Clone, Copy)]
struct Delivery {
    at: Instant,
    is_late: bool,
}

/// One call's wait for a run. When the last one is dropped, as by a cancel, the run stops.
pub struct Waiter {
    run: Arc<ActiveRun>,
    state: watch::Receiver<RunState>,
    stops_run: bool,
}

/// Proof that a run's result was sent, for the case that its client then cancels the call.
pub struct Receipt(Arc<ActiveRun>);

impl ActiveRun {
    pub(super) fn new(
        suite: Arc<Suite>,
        work: Work,
        job: Job,
        plan: Plan,
        record: Record,
        stopper: Stopper,
    ) -> Arc<Self> {
        Arc::new(Self {
            suite,
            work,
            job,
            plan,
            state: watch::Sender::default(),
            record: Mutex::new(record),
            stopper,
            waiters: AtomicUsize::new(0),
            is_stopped: AtomicBool::new(false),
            delivery: Mutex::default(),
        })
    }

    pub fn state(&self) -> RunState {
        self.state.borrow().clone()
    }

    pub fn is_in_flight(&self) -> bool {
        self.state.borrow().ending.is_none()
    }

    /// What has changed since it was read, with the suite as it loads now.
    pub fn modified(&self, suite: &Suite, root: &Path) -> Modified {
        // The record has the load's files by the time that the run has a key.
        if self.state.borrow().key.is_none() {
            return since_load(&self.suite);
        }
        since_record(&locked(&self.record), suite, root)
    }

    /// How many cases its journal holds that a resumption will not pay for again.
    pub fn cases_kept(&self) -> u64 {
        if self.work.is_ordinary() {
            let progress = &self.state.borrow().progress;
            progress.cases_done.saturating_sub(progress.cases_errored) + self.plan.reused
        } else {
            0
        }
    }

    /// As it stands for a call that `arrived` then.
    pub(super) fn stage(&self, arrived: Instant) -> Stage {
        match (self.state().ending.as_deref(), *locked(&self.delivery)) {
            (None, _) => Stage::InFlight,
            (Some(Ending::Stopped), _) => Stage::Settled,
            (_, None) => Stage::Uncollected,
            (_, Some(delivery)) if delivery.at > arrived => Stage::Uncollected,
            (Some(Ending::Finished(..)), Some(delivery)) if delivery.is_late => Stage::SentLate,
            _ => Stage::Settled,
        }
    }

    /// Whether a call that arrives now could still mean this run.
    pub(super) fn is_open(&self) -> bool {
        matches!(self.stage(Instant::now()), Stage::InFlight | Stage::Uncollected)
    }

    /// Notes that its result is being sent to a call that `arrived` then. The receipt is for the
    /// first such call alone, since a later one's cancel takes back nothing.
    pub fn deliver(self: &Arc<Self>, arrived: Instant) -> Option<Receipt> {
        let (is_late, mut delivery) = (arrived.elapsed() > LONG_WAIT, locked(&self.delivery));
        let earlier = *delivery;
        *delivery = Some(match earlier {
            None => Delivery { at: Instant::now(), is_late },
            Some(earlier) => Delivery { is_late: earlier.is_late && is_late, ..earlier },
        });
        earlier.is_none().then(|| Receipt(Arc::clone(self)))
    }

    pub(super) fn waiter(self: &Arc<Self>) -> Waiter {
        self.waiters.fetch_add(1, SeqCst);
        Waiter { run: Arc::clone(self), state: self.state.subscribe(), stops_run: true }
    }

    /// Ends its process, so that no further call starts. Its journal stays.
    pub(super) fn stop(&self) {
        if self.is_in_flight() {
            self.is_stopped.store(true, SeqCst);
            self.stopper.stop();
        }
    }

    pub(super) fn is_stopped(&self) -> bool {
        self.is_stopped.load(SeqCst)
    }

    pub(super) async fn ended(&self) {
        let _ = self.state.subscribe().wait_for(|state| state.ending.is_some()).await;
    }
}

impl Waiter {
    /// Waits for the run's end or the deadline, and at least until there is a key to name it by.
    /// The run then goes on without this call.
    pub async fn wait(
        mut self,
        deadline: Option<tokio::time::Instant>,
        progress: &watch::Sender<Progress>,
    ) {
        let _ = self.state.wait_for(|state| state.key.is_some() || state.ending.is_some()).await;
        let ended = self.state.wait_for(|state| {
            progress.send_if_modified(|told| {
                std::mem::replace(told, state.progress.clone()) != state.progress
            });
            state.ending.is_some()
        });
        within(deadline, ended).await;
        self.stops_run = false;
    }
}

/// What `future` gives, unless the deadline comes first.
pub async fn within<T>(
    deadline: Option<tokio::time::Instant>,
    future: impl Future<Output = T>,
) -> Option<T> {
    match deadline {
        Some(deadline) => tokio::time::timeout_at(deadline, future).await.ok(),
        None => Some(future.await),
    }
}

impl Drop for Waiter {
    fn drop(&mut self) {
        if self.run.waiters.fetch_sub(1, SeqCst) == 1 && self.stops_run {
            self.run.stop();
        }
    }
}

impl Receipt {
    /// The client has thrown the result away, so the next call collects it.
    pub fn take_back(self) {
        locked(&self.0.delivery).take();
    }
}
