//! Calls to `run` whose wait ended while their suite was loading. Each goes on without its caller.

use std::path::Path;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use digline_protocol::locked;
use tokio::sync::watch;
use tokio::task::AbortHandle;

use super::active::within;
use super::measurer::RunStatus;
use super::request::RunRequest;
use crate::refusal::{Result, blocking, refusal};

/// How long a refusal is kept for the call that comes back for it.
const REFUSAL_KEPT: Duration = Duration::from_secs(60);
const SLOW_CALLS_KEPT: usize = 32;

/// The newest first.
#[derive(Default)]
pub struct SlowCalls(Mutex<Vec<Arc<SlowCall>>>);

/// One call, which its key stands for until its run has one.
pub struct SlowCall {
    key: String,
    request: RunRequest,
    /// What came of it, and when.
    outcome: watch::Receiver<Option<(Result<RunStatus>, Instant)>>,
    task: AbortHandle,
    /// A repeated call has been given that outcome.
    is_answered: AtomicBool,
}

impl SlowCalls {
    pub fn go_on_alone(
        &self,
        request: RunRequest,
        finding: impl Future<Output = Result<RunStatus>> + Send + 'static,
    ) -> RunStatus {
        static CALLS: AtomicU64 = AtomicU64::new(1);
        let key = format!("loading-{}-{}", std::process::id(), CALLS.fetch_add(1, SeqCst));
        let (sender, outcome) = watch::channel(None);
        let task =
            tokio::spawn(async move { sender.send_replace(Some((finding.await, Instant::now()))) });
        let (task, is_answered) = (task.abort_handle(), AtomicBool::new(false));
        let mut calls = locked(&self.0);
        calls.truncate(SLOW_CALLS_KEPT);
        calls.insert(
            0,
            Arc::new(SlowCall { key: key.clone(), request, outcome, task, is_answered }),
        );
        RunStatus::Loading { key }
    }

    pub fn by_key(&self, key: &str) -> Option<Arc<SlowCall>> {
        locked(&self.0).iter().find(|call| call.key == key).cloned()
    }

    /// The same call, made before, whose outcome is still to come or still holds. Without this, a
    /// suite that must be loaded at every call would never get an answer.
    pub async fn same_as(&self, request: &RunRequest, root: &Path) -> Option<Arc<SlowCall>> {
        let is_open =
            |call: &&Arc<SlowCall>| call.request == *request && !call.is_answered.load(SeqCst);
        let call = locked(&self.0).iter().find(is_open).cloned()?;
        let outcome = call.outcome.borrow().clone();
        let holds = match outcome {
            None => true,
            Some((Ok(RunStatus::Active(run)), _)) => {
                let root = root.to_owned();
                let is_open =
                    move || Ok(run.is_open() && run.modified(&run.suite, &root).is_empty());
                blocking(is_open).await.unwrap_or(false)
            }
            Some((_, ended)) => ended.elapsed() < REFUSAL_KEPT,
        };
        call.is_answered.fetch_or(!holds, SeqCst);
        holds.then_some(call)
    }
}

impl SlowCall {
    pub fn is_loading(&self) -> bool {
        self.outcome.borrow().is_none()
    }

    pub fn withdraw(&self) -> RunStatus {
        self.task.abort();
        self.is_answered.store(true, SeqCst);
        RunStatus::Withdrawn { key: self.key.clone() }
    }

    pub async fn outcome(&self, deadline: Option<tokio::time::Instant>) -> Result<RunStatus> {
        let mut receiver = self.outcome.clone();
        let Some(waited) = within(deadline, receiver.wait_for(Option::is_some)).await else {
            return Ok(RunStatus::Loading { key: self.key.clone() });
        };
        self.is_answered.store(true, SeqCst);
        match waited.as_deref() {
            Ok(Some((outcome, _))) => outcome.clone(),
            _ => Err(refusal!("{} was stopped before it began, and spent nothing.", self.key)),
        }
    }
}
