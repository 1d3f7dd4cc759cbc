//! Starts workers and has them load a suite. Every load gets a process that has run no project
//! code; a spare one, with digline already imported, makes that quick.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use digline_protocol::{Environment, Failure, Load, Reply, Request, STORE_FOLDER, Seen, Stamp};

use super::wall::Wall;
use super::worker::{Lost, Worker};
use super::{Suite, SuitePath, discover, failure, locked};
use crate::refusal::{Result, refusal};
use crate::runtime::{self, Interpreter, Origin};
use crate::words::some_of;

pub struct Workers {
    pub root: PathBuf,
    python: Option<PathBuf>,
    load_timeout: Duration,
    /// At most one for reading and one for running. `None` where no later call will come.
    spares: Mutex<Option<Vec<Worker>>>,
    /// Committed files of the store that changed under project code, as it left them.
    tampered: Mutex<Vec<Seen>>,
}

/// A worker that has been given project code.
pub struct Engaged {
    pub(super) worker: Worker,
    /// The baselines and registers before that, where no wall protects them.
    committed: Vec<Seen>,
}

impl Workers {
    pub fn new(
        root: PathBuf,
        python: Option<PathBuf>,
        load_timeout: Duration,
        keep_spares: bool,
    ) -> Self {
        let spares = Mutex::new(keep_spares.then(Vec::new));
        Self { root, python, load_timeout, spares, tampered: Mutex::default() }
    }

    pub fn interpreter(&self) -> Result<Interpreter> {
        Ok(runtime::choose(self.python.as_deref(), &self.root)?)
    }

    /// Loads a suite for its facts alone. With `resume`, its plan is the rest of that run.
    pub fn read(self: &Arc<Self>, path: &SuitePath, resume: Option<&str>) -> Result<Suite> {
        let (engaged, suite) = self.load(path, None, resume)?;
        self.retire(engaged);
        Ok(suite)
    }

    pub(super) fn load(
        self: &Arc<Self>,
        path: &SuitePath,
        writable: Option<&Path>,
        resume: Option<&str>,
    ) -> Result<(Engaged, Suite)> {
        let (mut worker, environment) = self.ready(writable)?;
        let (interpreter, committed) = (worker.interpreter.clone(), self.committed());
        worker.send(&Request::Load(Load {
            root: self.root.clone(),
            file: path.file.clone(),
            attribute: path.attribute.clone(),
            writable: writable.map(Path::to_path_buf),
            resume: resume.map(String::from),
        }));
        let reply = worker.receive(self.deadline());
        let engaged = Engaged { worker, committed };
        let subject = format!("{path} failed to load");
        let failure = match reply {
            Ok(Reply::Loaded(facts)) => {
                return Ok((
                    engaged,
                    Suite { path: path.clone(), facts: *facts, interpreter, environment },
                ));
            }
            Ok(Reply::Failed(failure)) => failure,
            other => {
                self.discard(engaged);
                let lost = other.err().unwrap_or(Lost::Ended(None));
                return Err(refusal!(
                    "{subject}: its process {lost}. Look at what it does on import; the server's stderr has its output."
                ));
            }
        };
        self.retire(engaged);
        match &failure {
            Failure::Raised(raised) if raised.module.is_some() && repaired(&interpreter)? => {
                self.load(path, writable, resume)
            }
            Failure::NameNotBound(_) | Failure::DiglineNotImported => Err(refusal!(
                "{}{}",
                failure::refusal(&format!("{path} is not a suite"), &failure, &interpreter).message,
                discover::suggestion(&self.root)
            )),
            _ => Err(failure::refusal(&subject, &failure, &interpreter)),
        }
    }

    /// The digline that a worker finds, and whether the wall stands around it.
    pub fn inspect(&self) -> Result<(Environment, bool)> {
        self.ready(None).map(|(worker, environment)| (environment, worker.is_walled))
    }

    fn deadline(&self) -> Option<Instant> {
        Instant::now().checked_add(self.load_timeout)
    }

    /// A worker with digline imported.
    fn ready(&self, writable: Option<&Path>) -> Result<(Worker, Environment)> {
        let (interpreter, wall) = (self.interpreter()?, Wall::around(&self.root, writable));
        if let Some(mut spare) = self
            .take_spare(&wall)
            .filter(|spare| spare.interpreter == interpreter && spare.wall == wall)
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
            return self.ready(writable);
        }
        Err(refusal!("{} ({}) {problem}.", interpreter.python.display(), interpreter.origin))
    }

    fn take_spare(&self, wall: &Wall) -> Option<Worker> {
        let mut spares = locked(&self.spares);
        let same_use =
            |spare: &mut Worker| spare.wall.writable.is_some() == wall.writable.is_some();
        spares.as_mut()?.extract_if(.., same_use).next()
    }

    /// Starts, in the background, the worker that the next such load will take.
    pub fn prepare_spare(self: &Arc<Self>, writable: Option<PathBuf>) {
        let workers = Arc::clone(self);
        let prepare = move || {
            let mut spares = locked(&workers.spares);
            let spares = spares.as_mut()?;
            let (interpreter, wall) =
                (workers.interpreter().ok()?, Wall::around(&workers.root, writable.as_deref()));
            if !spares.iter().any(|spare| spare.wall == wall) {
                spares.retain(|spare| spare.wall.writable.is_some() != writable.is_some());
                spares.push(Worker::start(interpreter, &workers.root, wall).ok()?);
            }
            Some(())
        };
        // Without a spare, the next load starts its own worker and reports what goes wrong.
        let _ = std::thread::Builder::new().spawn(prepare);
    }

    /// For a worker that has sent its last reply.
    pub(super) fn retire(self: &Arc<Self>, mut engaged: Engaged) {
        engaged.worker.finish();
        self.discard(engaged);
    }

    pub(super) fn discard(self: &Arc<Self>, Engaged { worker, committed }: Engaged) {
        let writable = worker.wall.writable.clone();
        let protected =
            worker.is_walled && worker.wall == Wall::around(&self.root, writable.as_deref());
        drop(worker);
        if !protected {
            let is_new = |now: &Seen| !committed.iter().any(|then| then.path == now.path);
            let changed = committed
                .iter()
                .filter(|then| !then.is_unchanged())
                .map(|then| Seen::now(then.path.clone()));
            locked(&self.tampered)
                .extend(changed.chain(self.committed().into_iter().filter(is_new)));
        }
        self.prepare_spare(writable);
    }

    fn committed(&self) -> Vec<Seen> {
        let entries = |folder: PathBuf| {
            fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
        };
        let tenants = entries(self.root.join(STORE_FOLDER));
        let folders =
            tenants.flat_map(|tenant| [tenant.join("baselines"), tenant.join("register")]);
        folders.flat_map(entries).map(Seen::now).collect()
    }

    /// Stands in every answer for as long as a file is as project code left it.
    pub fn warning(&self) -> Option<String> {
        let mut tampered = locked(&self.tampered);
        tampered.retain(|seen| Stamp::of(&seen.path) == seen.stamp);
        let names =
            tampered.iter().flat_map(|seen| seen.path.strip_prefix(&self.root)).map(Path::display);
        (!tampered.is_empty()).then(|| {
            format!(
                "The baseline or register changed while project code ran: {}. Unless a person changed it \
                 just then, trust no comparison until it is restored from git.",
                some_of(names)
            )
        })
    }
}

/// Whether the pinned runtime had lost files, which are now back.
fn repaired(interpreter: &Interpreter) -> Result<bool> {
    Ok(interpreter.origin == Origin::Pinned && runtime::repair_pinned()?)
}
