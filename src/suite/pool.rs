//! Starts workers and has them load a suite. Every load gets a process that has run no project
//! code; one spare, with digline already imported, makes that quick.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use digline_protocol::{Environment, Failure, Load, Purpose, Reply, Request, Seen};

use super::tamper::Tampering;
use super::wall::Wall;
use super::worker::{Lost, Worker};
use super::{Suite, SuitePath, discover, failure, locked};
use crate::refusal::{Result, refusal};
use crate::runtime::{self, Interpreter, Origin};

pub struct Workers {
    pub root: PathBuf,
    pub tampering: Tampering,
    python: Option<PathBuf>,
    load_timeout: Duration,
    /// `None` where no later call will come.
    spare: Option<Mutex<Option<Worker>>>,
}

/// A worker that has been given project code. Dropping it waits for the worker's end.
pub struct Engaged {
    pub(super) worker: Worker,
    workers: Arc<Workers>,
    /// The baselines and registers before that.
    committed: Vec<Seen>,
}

impl Engaged {
    /// False once the store has been made or replaced, since a mount stays with a folder.
    pub fn has_current_wall(&self) -> bool {
        self.worker.wall == Wall::around(&self.workers.root)
    }

    /// Whether the wall keeps it from the baselines.
    pub(super) fn is_confined(&self) -> bool {
        self.worker.is_walled() && self.has_current_wall()
    }
}

impl Drop for Engaged {
    fn drop(&mut self) {
        self.worker.finish();
        if !self.is_confined() {
            self.workers.tampering.note_changes_since(&self.committed);
        }
        self.workers.prepare_spare();
    }
}

impl Workers {
    pub fn new(
        root: PathBuf,
        python: Option<PathBuf>,
        load_timeout: Duration,
        keep_spare: bool,
    ) -> Self {
        let tampering = Tampering::new(root.clone());
        Self { root, tampering, python, load_timeout, spare: keep_spare.then(Mutex::default) }
    }

    pub fn interpreter(&self) -> Result<Interpreter> {
        Ok(runtime::choose(self.python.as_deref(), &self.root)?)
    }

    pub fn load(
        self: &Arc<Self>,
        path: &SuitePath,
        purpose: &Purpose,
    ) -> Result<(Arc<Suite>, Engaged)> {
        let (worker, environment) = self.ready()?;
        let interpreter = worker.interpreter.clone();
        let mut engaged =
            Engaged { worker, workers: Arc::clone(self), committed: self.tampering.committed() };
        let (root, file, attribute) =
            (self.root.clone(), path.file.clone(), path.attribute.clone());
        engaged.worker.send(&Request::Load(Load {
            root,
            file,
            attribute,
            purpose: purpose.clone(),
        }));
        // A provider imports its SDK at the first call, where a lost file is only an errored case.
        let mut is_repaired = *purpose != Purpose::Read
            && interpreter.origin == Origin::Pinned
            && runtime::may_have_lost_files()
            && repaired(&interpreter)?;
        let reply = engaged.worker.receive(self.deadline());
        is_repaired |= matches!(reply, Ok(Reply::Failed(_))) && repaired(&interpreter)?;
        let subject = format!("{path} failed to load");
        match reply {
            _ if is_repaired => self.load(path, purpose),
            Ok(Reply::Loaded(facts)) => Ok((
                Arc::new(Suite { path: path.clone(), facts: *facts, interpreter, environment }),
                engaged,
            )),
            Ok(Reply::Failed(
                failure @ (Failure::NameNotBound(_) | Failure::DiglineNotImported),
            )) => {
                let refusal =
                    failure::refusal(&format!("{path} is not a suite"), &failure, &interpreter);
                Err(refusal!("{}{}", refusal.message, discover::suggestion(&self.root)))
            }
            Ok(Reply::Failed(failure)) => Err(failure::refusal(&subject, &failure, &interpreter)),
            other => Err(refusal!(
                "{subject}: its process {}. Look at what it does on import; the server's stderr has its output.",
                other.err().unwrap_or(Lost::Ended(None))
            )),
        }
    }

    /// The digline that a worker finds, and whether the wall stands around it.
    pub fn inspect(&self) -> Result<(Environment, bool)> {
        self.ready().map(|(worker, environment)| (environment, worker.is_walled()))
    }

    fn deadline(&self) -> Option<Instant> {
        Instant::now().checked_add(self.load_timeout)
    }

    /// A worker with digline imported.
    fn ready(&self) -> Result<(Worker, Environment)> {
        let (interpreter, wall) = (self.interpreter()?, Wall::around(&self.root));
        let spare = self.spare.as_ref().and_then(|spare| locked(spare).take());
        if let Some(mut spare) =
            spare.filter(|spare| spare.interpreter == interpreter && spare.wall == wall)
            && let Ok(Reply::Ready(environment)) = spare.receive(self.deadline())
            && environment.packages.iter().all(Seen::is_unchanged)
            && !spare.has_exited()
        {
            return Ok((spare, environment));
        }
        let mut worker = Worker::start(interpreter.clone(), &self.root, wall)?;
        let problem = match worker.receive(self.deadline()) {
            Ok(Reply::Ready(environment)) => return Ok((worker, environment)),
            Ok(Reply::Unfit(unfit)) => failure::unfit(&unfit),
            other => format!(
                "{}. It must be CPython 3.12 or later, with the GIL; the server's stderr has its output",
                other.err().unwrap_or(Lost::Ended(None))
            ),
        };
        if repaired(&interpreter)? {
            return self.ready();
        }
        Err(refusal!("{} ({}) {problem}.", interpreter.python.display(), interpreter.origin))
    }

    /// Starts, in the background, the worker that the next load will take.
    pub fn prepare_spare(self: &Arc<Self>) {
        let workers = Arc::clone(self);
        let prepare = move || {
            let mut spare = locked(workers.spare.as_ref()?);
            if spare.is_none() {
                // First the reply that is due, which a starting Python would compete with.
                thread::sleep(Duration::from_millis(5));
                *spare = Worker::start(
                    workers.interpreter().ok()?,
                    &workers.root,
                    Wall::around(&workers.root),
                )
                .ok();
            }
            Some(())
        };
        // Without a spare, the next load starts its own worker and reports what goes wrong.
        let _ = thread::Builder::new().spawn(prepare);
    }
}

/// Whether the pinned runtime had lost files, which are now back.
fn repaired(interpreter: &Interpreter) -> Result<bool> {
    Ok(interpreter.origin == Origin::Pinned && runtime::repair_pinned()?)
}
