//! Loads suites, and keeps their facts for as long as they hold.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use digline_protocol::{Disclosure, Environment, Facts, Failure, Load, Reply, Request, locked};
use lru::LruCache;

use super::changes::{load_is_current, since_load};
use super::known::Suite;
use super::loaded::{LoadedWorker, Process, RunningSuite};
use super::path::SuitePath;
use super::turns::{Access, SuiteFile, Turn};
use super::{discover, placement};
use crate::limit::Limit;
use crate::refusal::{Refusal, Result, refusal};
use crate::runtime::{self, Origin};
use crate::store::running;
use crate::worker::{GRACE, Lost, Worker, Workers, failure};

const LOADS_AT_ONCE: usize = 4;
const FILES_KEPT: NonZeroUsize = NonZeroUsize::new(64).unwrap();
/// How long a probe's worker waits for the run that may follow.
const LONGEST_PARKING: Duration = Duration::from_secs(60);

/// What a load is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Intent {
    Read,
    /// Nothing will be spent in this call.
    Probe,
    Run,
}

/// Every suite of one repository.
pub struct Suites {
    pub workers: Arc<Workers>,
    tenant: Option<String>,
    environment: Option<String>,
    files: Mutex<LruCache<PathBuf, Arc<SuiteFile>>>,
    loads: Limit,
    parked: Mutex<Option<Parked>>,
}

/// A probe's worker, kept for the run so that a framework is not imported twice.
struct Parked {
    suite: Arc<Suite>,
    worker: Worker,
    since: Instant,
}

/// Whether a suite may be loaded now.
enum Clearance {
    Load(Turn),
    /// A load could disturb the run of the suite that is named. The facts are the last known.
    Disturbs {
        running: String,
        known: Option<Arc<Suite>>,
    },
}

impl Suites {
    pub fn new(workers: Arc<Workers>, tenant: Option<String>, environment: Option<String>) -> Self {
        let (files, loads) = (Mutex::new(LruCache::new(FILES_KEPT)), Limit::new(LOADS_AT_ONCE));
        Self { workers, tenant, environment, files, loads, parked: Mutex::default() }
    }

    pub fn root(&self) -> &Path {
        &self.workers.root
    }

    /// The suite as it is now: from memory if nothing that it depends on has changed.
    pub fn open(&self, spec: &str) -> Result<Arc<Suite>> {
        let (suite, worker) = self.open_for(&SuitePath::new(self.root(), spec)?, Intent::Read)?;
        if let Some(worker) = worker {
            worker.shut_down();
        }
        Ok(suite)
    }

    /// The same, with the worker if it had to be loaded.
    pub fn open_for(
        &self,
        path: &SuitePath,
        intent: Intent,
    ) -> Result<(Arc<Suite>, Option<LoadedWorker>)> {
        let (asked, file) = (Instant::now(), self.file(path));
        let remembered = || match file.last_load(path)? {
            // Calls that queued behind one load share the next.
            (began, result) if began > asked => Some(result),
            (_, Ok(suite)) if self.is_current(&suite) => Some(Ok(suite)),
            _ => None,
        };
        let suite = match remembered() {
            Some(known) => known?,
            None => match self.clearance(path, &file) {
                Clearance::Disturbs { running, known } => {
                    undisclosed_if_edited(known.ok_or_else(|| would_disturb(path, &running))?)
                }
                Clearance::Load(turn) => match remembered() {
                    Some(known) => known?,
                    None => {
                        let worker = self.load_in(turn, path, intent)?;
                        return Ok((Arc::clone(&worker.suite), Some(worker)));
                    }
                },
            },
        };
        self.verify(&suite).map(|()| (suite, None))
    }

    /// A worker that has the suite as it is now.
    pub fn load(&self, path: &SuitePath, intent: Intent) -> Result<LoadedWorker> {
        let turn = match self.clearance(path, &self.file(path)) {
            Clearance::Load(turn) => turn,
            Clearance::Disturbs { running, .. } => return Err(would_disturb(path, &running)),
        };
        let is_usable = |parked: &Parked| {
            parked.suite.path == *path
                && parked.worker.wall.is_current()
                && !parked.worker.has_exited()
                && self.is_current(&parked.suite)
                && !(parked.suite.interpreter.origin == Origin::Pinned
                    && runtime::may_have_lost_files())
        };
        let parked = locked(&self.parked).take();
        match parked.filter(is_usable) {
            Some(Parked { suite, worker, .. }) => {
                let process = Process::new(worker, &self.workers, path, turn);
                Ok(LoadedWorker::new(suite, process, false))
            }
            None => self.load_in(turn, path, intent),
        }
    }

    /// Ends a worker that is not to run now, or parks it if that saves time and can do no harm.
    pub fn release(&self, loaded: LoadedWorker) {
        let (suite, has_asked_git) = (Arc::clone(&loaded.suite), loaded.has_asked_git);
        let Some(process) = loaded.into_process() else { return };
        let (facts, watched) = (&suite.facts, &suite.facts.watched);
        let is_inert = !(watched.reached_out || watched.has_effects || facts.has_threads);
        if self.workers.is_serving && is_inert && !has_asked_git && process.last_imports().is_some()
        {
            let parked = Parked { suite, worker: process.end_turn(), since: Instant::now() };
            *locked(&self.parked) = Some(parked);
        } else {
            process.shut_down();
        }
    }

    pub fn release_parked_if_stale(&self) {
        locked(&self.parked).take_if(|parked| parked.since.elapsed() > LONGEST_PARKING);
    }

    pub fn release_waiting_workers(&self) {
        locked(&self.parked).take();
        self.workers.release_spare();
    }

    fn file(&self, path: &SuitePath) -> Arc<SuiteFile> {
        Arc::clone(locked(&self.files).get_or_insert(path.file.clone(), Arc::default))
    }

    fn is_current(&self, suite: &Suite) -> bool {
        let chosen = || self.workers.interpreter(suite.path.folder());
        load_is_current(suite) && chosen().is_ok_and(|chosen| chosen == suite.interpreter)
    }

    fn clearance(&self, path: &SuitePath, file: &Arc<SuiteFile>) -> Clearance {
        let last_known = || file.last_load(path).and_then(|(_, result)| result.ok());
        let disturbs = |running: &Arc<Suite>| Clearance::Disturbs {
            running: running.path.to_string(),
            known: if running.path == *path { Some(Arc::clone(running)) } else { last_known() },
        };
        let turn = match file.wait_for_turn() {
            Access::Granted(turn) => turn,
            Access::Running(running) => return disturbs(&running),
        };
        // Suites of one application share its fixtures.
        let may_reset_state = last_known().is_none_or(|suite| suite.facts.watched.resets_state);
        let is_at_risk = |running: &Arc<Suite>| {
            running.path.file == path.file
                || (may_reset_state && running.facts.watched.resets_state)
        };
        let here: Vec<_> =
            locked(&self.files).iter().filter_map(|(_, file)| file.running()).collect();
        match here.into_iter().chain(self.running_anywhere()).find(is_at_risk) {
            Some(running) => disturbs(&running),
            None => Clearance::Load(turn),
        }
    }

    /// The suites that servers say they are running. A worker that is only ending is waited for.
    fn running_anywhere(&self) -> Vec<Arc<Suite>> {
        let deadline = Instant::now() + GRACE * 2;
        while running::notices(self.root()).any(|notice| notice.is_empty())
            && Instant::now() < deadline
        {
            thread::sleep(Duration::from_millis(2));
        }
        let suite = |notice: Vec<u8>| {
            let running: RunningSuite<Facts> = serde_json::from_slice(&notice).ok()?;
            let path = SuitePath::new(self.root(), &running.suite).ok()?;
            let interpreter = self.workers.interpreter(path.folder()).ok()?;
            Some(Arc::new(Suite::new(path, running.facts, interpreter, running.environment)))
        };
        running::notices(self.root()).filter_map(suite).collect()
    }

    fn load_in(&self, turn: Turn, path: &SuitePath, intent: Intent) -> Result<LoadedWorker> {
        let (_permit, began) = (self.loads.enter(), Instant::now());
        let outdated = locked(&self.parked).take_if(|parked| parked.suite.path.file == path.file);
        if let Some(outdated) = outdated {
            thread::spawn(move || drop(outdated));
        }
        let started = (self.workers.interpreter(path.folder()))
            .and_then(|interpreter| self.workers.take(&interpreter, Some(&path.file)));
        let (worker, environment) =
            started.inspect_err(|refusal| turn.0.note_load(path, began, Err(refusal.clone())))?;
        let mut process = Process::new(worker, &self.workers, path, turn);
        let loaded = self.ask_for_facts(&mut process, environment, path, intent);
        process.note_load(began, loaded.clone());
        match loaded.and_then(|suite| self.verify(&suite).map(|()| suite)) {
            Ok(suite) => Ok(LoadedWorker::new(suite, process, intent == Intent::Run)),
            Err(refusal) => {
                process.shut_down();
                Err(refusal)
            }
        }
    }

    fn ask_for_facts(
        &self,
        process: &mut Process,
        environment: Environment,
        path: &SuitePath,
        intent: Intent,
    ) -> Result<Arc<Suite>> {
        let interpreter = process.worker.interpreter.clone();
        process.worker.send(&Request::Load(Load {
            file: path.file.clone(),
            attribute: path.attribute.clone(),
            asks_git: intent == Intent::Run,
            last_imports: process.last_imports(),
        }));
        // A provider imports its SDK at the first call, where a lost file is only an errored case.
        let may_lack_files = intent == Intent::Run
            && interpreter.origin == Origin::Pinned
            && runtime::may_have_lost_files();
        let reply = process.worker.receive(self.workers.deadline());
        let is_repaired = (may_lack_files || matches!(reply, Ok(Reply::Failed(_))))
            && self.workers.repair(&interpreter)?;
        if is_repaired || matches!(reply, Ok(Reply::PreloadInDoubt)) {
            let environment = process.start_afresh()?;
            return self.ask_for_facts(process, environment, path, intent);
        }
        let subject = format!("{path} failed to load");
        match reply {
            Ok(Reply::Loaded(mut facts)) => {
                process.note_imports(facts.imports.take());
                Ok(Arc::new(Suite::new(path.clone(), *facts, interpreter, environment)))
            }
            Ok(Reply::Failed(
                failure @ (Failure::NameNotBound(_) | Failure::DiglineNotImported),
            )) => {
                let cause = failure::cause(&failure, &interpreter);
                Err(refusal!(
                    "{path} is not a suite: {cause}.{}",
                    discover::suggestion(self.root())
                ))
            }
            Ok(Reply::Failed(failure)) => Err(failure::refusal(&subject, &failure, &interpreter)),
            other => Err(refusal!(
                "{subject}: its process {}. Look at what it does on import; the server's stderr has its output.",
                Lost::instead_of(other)
            )),
        }
    }

    fn verify(&self, suite: &Suite) -> Result<()> {
        let Facts { tenant, environment, .. } = &*suite.facts;
        for (flag, expected, declared) in
            [("--tenant", &self.tenant, tenant), ("--env", &self.environment, environment)]
        {
            if let Some(expected) = expected.as_ref().filter(|expected| *expected != declared) {
                return Err(refusal!(
                    "this server was started with {flag} {expected}, but {} declares {declared}. The option \
                     only verifies: name another suite, or have a person change the server's configuration.",
                    suite.path
                ));
            }
        }
        placement::check_store_nearby(self.root(), suite)
    }
}

/// The edit may have withdrawn a disclosure, and only a load could tell.
fn undisclosed_if_edited(suite: Arc<Suite>) -> Arc<Suite> {
    if !since_load(&suite).is_empty() {
        return Arc::new(Suite { disclosure: Disclosure::default(), ..Suite::clone(&suite) });
    }
    suite
}

fn would_disturb(path: &SuitePath, running: &str) -> Refusal {
    refusal!(
        "a run of {running} is in flight, and loading {path} beside it could disturb it, so nothing was done. Call again when it has ended."
    )
}
