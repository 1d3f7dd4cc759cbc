//! From a call to `run` to the state of its run, within the time that the call will wait.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use digline_protocol::{Progress, locked};
use tokio::sync::{Semaphore, watch};
use tokio::time;
use tokio_util::sync::CancellationToken;

use super::active::{ActiveRun, within};
use super::prepare::{Means, Prepared, prepare};
use super::request::RunRequest;
use super::runs::{ActiveRuns, SpendingLimits};
use super::slow_calls::SlowCalls;
use crate::reader::Readers;
use crate::refusal::{Result, blocking};
use crate::suite::{SuitePath, Suites};

/// Each may hold a worker that is not yet running.
const PREPARATIONS_AT_ONCE: usize = 4;
/// `wait_seconds=0` means "once it has started", which takes this long at most.
const WAIT_FOR_START: Duration = Duration::from_secs(3);

/// Starts, finds and stops runs.
pub struct Measurer {
    means: Means,
    /// One call at a time prepares a run of a suite's file.
    turns: Mutex<HashMap<PathBuf, Arc<tokio::sync::Mutex<()>>>>,
    preparations: Arc<Semaphore>,
    slow_calls: SlowCalls,
}

/// What a call to `run` has to tell.
#[derive(Clone)]
pub enum RunStatus {
    /// The suite is still loading. The key stands for the call until its run has one.
    Loading { key: String },
    /// Stopped before it began.
    Withdrawn { key: String },
    /// A run of this server's, going on or ended.
    Active(Arc<ActiveRun>),
    /// The same, where the caller may have missed its result and would now pay again.
    Missed(Arc<ActiveRun>),
    /// A run that only the store knows.
    Stored { key: String },
}

impl Measurer {
    pub fn new(suites: Arc<Suites>, readers: Arc<Readers>, limits: SpendingLimits) -> Arc<Self> {
        Arc::new(Self {
            means: Means { suites, readers, runs: ActiveRuns::default(), limits },
            turns: Mutex::default(),
            preparations: Arc::new(Semaphore::new(PREPARATIONS_AT_ONCE)),
            slow_calls: SlowCalls::default(),
        })
    }

    /// To be cancelled when the client has gone, which stops every run.
    pub fn closing(&self) -> CancellationToken {
        self.means.runs.closing.clone()
    }

    pub fn has_run_in_flight(&self) -> bool {
        self.means.runs.has_run_in_flight()
    }

    /// Joins, collects or starts the run that is asked for, and waits for it.
    pub async fn run(
        self: &Arc<Self>,
        request: RunRequest,
        wait: Option<Duration>,
        progress: &watch::Sender<Progress>,
    ) -> Result<RunStatus> {
        let deadlines = Deadlines::after(wait);
        let status = match self.slow_calls.same_as(&request, self.means.suites.root()).await {
            Some(slow_call) => slow_call.outcome(deadlines.for_start).await?,
            None => {
                let mut finding =
                    Box::pin(Arc::clone(self).find_or_start(request.clone(), Instant::now()));
                match within(deadlines.for_start, &mut finding).await {
                    Some(status) => status?,
                    None => self.slow_calls.go_on_alone(request, finding),
                }
            }
        };
        Ok(wait_for(status, deadlines.for_end, progress).await)
    }

    /// Waits for the run with this key, or stops it. This can never spend.
    pub async fn attend(
        self: &Arc<Self>,
        suite: String,
        key: String,
        stop: bool,
        wait: Option<Duration>,
        progress: &watch::Sender<Progress>,
    ) -> Result<RunStatus> {
        let deadlines = Deadlines::after(wait);
        let path = self.path(suite).await?;
        let status = match (self.slow_calls.by_key(&key), self.means.runs.by_key(&path, &key)) {
            (Some(call), _) if stop && call.is_loading() => call.withdraw(),
            (Some(call), _) => call.outcome(deadlines.for_start).await?,
            (None, Some(run)) => RunStatus::Active(run),
            (None, None) => RunStatus::Stored { key },
        };
        if let (RunStatus::Active(run), true) = (&status, stop) {
            run.stop();
            run.ended().await;
        }
        Ok(wait_for(status, deadlines.for_end, progress).await)
    }

    async fn path(&self, spec: String) -> Result<SuitePath> {
        let suites = Arc::clone(&self.means.suites);
        blocking(move || SuitePath::new(suites.root(), &spec)).await
    }

    /// Dropping this future at any point starts nothing.
    async fn find_or_start(
        self: Arc<Self>,
        request: RunRequest,
        arrived: Instant,
    ) -> Result<RunStatus> {
        let path = self.path(request.suite.clone()).await?;
        let turn = Arc::clone(locked(&self.turns).entry(path.file.clone()).or_default());
        let guards =
            (turn.lock_owned().await, Arc::clone(&self.preparations).acquire_owned().await);
        while let Some(run) = self.means.runs.stopping() {
            run.ended().await;
        }
        let measurer = Arc::clone(&self);
        // The guards go along, so that a cancel cannot free them while a worker is loading.
        let (prepared, _guards) =
            blocking(move || Ok((prepare(&measurer.means, &path, &request, arrived)?, guards)))
                .await?;
        Ok(match prepared {
            Prepared::Existing(run) => RunStatus::Active(run),
            Prepared::Missed(run) => RunStatus::Missed(run),
            Prepared::New(ready) => RunStatus::Active(self.means.runs.start(*ready)?),
        })
    }
}

impl RunStatus {
    /// The run whose result an answer about this would hold.
    pub fn ended_run(&self) -> Option<Arc<ActiveRun>> {
        match self {
            Self::Active(run) | Self::Missed(run) if !run.is_in_flight() => Some(Arc::clone(run)),
            _ => None,
        }
    }
}

struct Deadlines {
    for_start: Option<time::Instant>,
    for_end: Option<time::Instant>,
}

impl Deadlines {
    fn after(wait: Option<Duration>) -> Self {
        let after = |wait| time::Instant::now().checked_add(wait);
        let for_start = wait.map(|wait| if wait.is_zero() { WAIT_FOR_START } else { wait });
        Self { for_start: for_start.and_then(after), for_end: wait.and_then(after) }
    }
}

async fn wait_for(
    status: RunStatus,
    deadline: Option<time::Instant>,
    progress: &watch::Sender<Progress>,
) -> RunStatus {
    if let RunStatus::Active(run) = &status {
        run.waiter().wait(deadline, progress).await;
    }
    status
}
