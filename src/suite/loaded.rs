//! A worker that has been given project code, and what must happen when it ends.

use std::sync::Arc;
use std::time::Instant;

use digline_protocol::{Environment, Facts, ImportPlan, Job, Plan, Reply, Request, locked};
use serde::{Deserialize, Serialize};

use super::known::Suite;
use super::path::SuitePath;
use super::turns::Turn;
use crate::refusal::{Result, refusal};
use crate::store::SuiteFolders;
use crate::store::running::RunNotice;
use crate::worker::{CommittedFiles, Lost, Preload, Worker, Workers, failure};

/// A worker with a suite in it. Its owner calls [`Self::shut_down`], or leaves that to a thread
/// by dropping it.
pub struct LoadedWorker {
    pub suite: Arc<Suite>,
    /// Whether git was asked before the load, an answer that does not keep.
    pub(super) has_asked_git: bool,
    /// Absent only while it is being dropped.
    process: Option<Process>,
}

/// A worker, and the turn that it runs project code in.
pub(super) struct Process {
    pub worker: Worker,
    workers: Arc<Workers>,
    path: SuitePath,
    /// The baselines and registers before project code ran.
    committed: CommittedFiles,
    notice: Option<RunNotice>,
    turn: Turn,
}

/// What other servers are told of a run.
#[derive(Serialize, Deserialize)]
pub(super) struct RunningSuite<F> {
    pub suite: String,
    pub environment: Environment,
    pub facts: F,
}

impl Process {
    pub fn new(worker: Worker, workers: &Arc<Workers>, path: &SuitePath, turn: Turn) -> Self {
        let committed = workers.tampering.committed_files();
        Self {
            worker,
            workers: Arc::clone(workers),
            path: path.clone(),
            committed,
            notice: None,
            turn,
        }
    }

    pub fn note_imports(&self, imports: Option<ImportPlan>) {
        *locked(&self.turn.0.imports) = imports;
    }

    pub fn last_imports(&self) -> Option<ImportPlan> {
        locked(&self.turn.0.imports).clone()
    }

    pub fn note_load(&self, began: Instant, result: Result<Arc<Suite>>) {
        self.turn.0.note_load(&self.path, began, result);
    }

    /// Ends the worker, and goes on in the same turn with one that has imported only digline.
    pub fn start_afresh(&mut self) -> Result<Environment> {
        self.worker.finish();
        self.check_for_tampering();
        let (worker, environment) = self.workers.start(&self.worker.interpreter)?;
        self.worker = worker;
        Ok(environment)
    }

    pub fn shut_down(mut self) {
        self.worker.finish();
        self.end_turn();
    }

    /// Gives up the turn, and leaves the worker as it is.
    pub fn end_turn(self) -> Worker {
        self.check_for_tampering();
        let preload =
            self.last_imports().map(|plan| Preload { file: self.path.file.clone(), plan });
        self.workers.prepare_spare(self.path.folder().into(), preload);
        self.worker
    }

    fn check_for_tampering(&self) {
        if !self.worker.wall.stands() {
            self.workers.tampering.note_changes_since(&self.committed);
        }
    }
}

impl LoadedWorker {
    pub(super) fn new(suite: Arc<Suite>, process: Process, has_asked_git: bool) -> Self {
        Self { suite, has_asked_git, process: Some(process) }
    }

    fn process(&mut self) -> &mut Process {
        match &mut self.process {
            Some(process) => process,
            None => unreachable!("only `into_process` and `drop` take it"),
        }
    }

    pub(super) fn into_process(mut self) -> Option<Process> {
        self.process.take()
    }

    pub fn worker(&mut self) -> &mut Worker {
        &mut self.process().worker
    }

    /// What a job would take. `subject` leads the refusal if it cannot be done.
    pub fn plan(&mut self, job: &Job, subject: &str) -> Result<Plan> {
        self.suite.plan()?;
        let Process { worker, workers, .. } = self.process();
        worker.send(&Request::Plan(job.clone()));
        match worker.receive(workers.deadline()) {
            Ok(Reply::Planned(plan)) => Ok(*plan),
            Ok(Reply::Failed(failure)) => {
                Err(failure::refusal(subject, &failure, &worker.interpreter))
            }
            other => Err(refusal!("{subject}: its process {}.", Lost::instead_of(other))),
        }
    }

    /// From now on calls, on this server and on others, use this load's facts and load no other.
    pub fn begin_run(&mut self, folders: &SuiteFolders) {
        let suite = Arc::clone(&self.suite);
        let running: RunningSuite<&Facts> = RunningSuite {
            suite: suite.path.to_string(),
            environment: suite.environment.clone(),
            facts: &suite.facts,
        };
        let process = self.process();
        process.turn.set_running(Some(&suite));
        process.notice = None;
        // Without it, other servers still see the journal and the lock.
        process.notice = (serde_json::to_vec(&running).ok())
            .and_then(|content| RunNotice::post(folders, &content).ok());
    }

    /// From now on calls wait for this worker's end.
    pub fn end_run(&mut self, imports: Option<ImportPlan>) {
        let process = self.process();
        process.turn.set_running(None);
        if let Some(notice) = &process.notice {
            notice.mark_as_ending();
        }
        if imports.is_some() {
            process.note_imports(imports);
        }
    }

    /// Waits for the worker's end, and then for the tamper check.
    pub fn shut_down(self) {
        if let Some(process) = self.into_process() {
            process.shut_down();
        }
    }
}

impl Drop for LoadedWorker {
    fn drop(&mut self) {
        let Some(process) = self.process.take() else { return };
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            runtime.spawn_blocking(|| process.shut_down());
        } else {
            process.shut_down();
        }
    }
}
