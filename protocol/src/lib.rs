//! What the server and its worker say to each other: one JSON value a line, over a socket.
//!
//! No type here has a field for a reason, an input, an output or an exception's message.

mod stamp;

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};

use serde::{Deserialize, Serialize};

pub use stamp::{Seen, Stamp};

/// The stored-run format that the server reads.
pub const SCHEMA_VERSION: i64 = 21;
/// The answer format that the server writes.
pub const OUTPUT_VERSION: i64 = 3;
pub const STORE_FOLDER: &str = ".digline";

#[derive(Debug, Serialize, Deserialize)]
pub enum Request {
    /// A worker loads one suite in its life.
    Load(Load),
    /// Runs the loaded suite, with at most `calls` calls to its target. From now on `runs`, the
    /// tenant's folder of them, is writable.
    Measure { calls: u64, jobs: usize, runs: PathBuf },
    /// Nothing more is wanted.
    Finish,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Load {
    pub root: PathBuf,
    pub file: PathBuf,
    pub attribute: Option<String>,
    pub purpose: Purpose,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Purpose {
    Read,
    Run,
    /// With the key of an interrupted run. The plan is then what is left of it.
    Resume(String),
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Reply {
    Ready(Environment),
    Unfit(Unfit),
    Loaded(Box<Facts>),
    /// The journal is open.
    Started {
        key: String,
    },
    Progress(Progress),
    Finished(Finished),
    Failed(Failure),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Environment {
    pub digline: String,
    /// The `site-packages` folders, as they were before digline was imported.
    pub packages: Vec<Seen>,
}

/// Why an interpreter cannot serve as a worker.
#[derive(Debug, Serialize, Deserialize)]
pub enum Unfit {
    OldPython(String),
    NoDigline(Raised),
    OtherDigline { version: String, schema: i64, output: i64 },
}

/// What one load of a suite showed.
#[derive(Debug, Serialize, Deserialize)]
pub struct Facts {
    pub tenant: String,
    pub environment: String,
    pub name: String,
    pub disclosure: Disclosure,
    /// The cases of which at least one must be judged for a run to say anything.
    pub counting: HashSet<String>,
    /// A suite without a working target can still be read.
    pub plan: Result<Plan, Failure>,
    pub watched: Watched,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Disclosure {
    pub run_metadata: BTreeSet<String>,
    pub score_metadata: BTreeSet<String>,
    pub artifacts: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Plan {
    pub config_hash: String,
    /// Cases that call the target.
    pub cases: u64,
    pub samples: u64,
    pub calibration_cases: u64,
    /// Cases that an interrupted run has judged already.
    pub reused: u64,
    /// Cases that errored in an interrupted run, and are called again.
    pub retried: u64,
    pub judge_calls: u64,
    /// Checks that judge each answer several times, and how often.
    pub repeats: Vec<(String, u64)>,
    /// Checks whose tolerance hides every movement short of a flip.
    pub blind_checks: Vec<String>,
    /// Checks that do not say whether a judge scores them.
    pub kindless_checks: Vec<String>,
}

impl Plan {
    pub fn target_calls(&self) -> u64 {
        self.cases.saturating_mul(self.samples)
    }
}

/// Everything outside the interpreter's environment that a load depended on.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Watched {
    pub files: Vec<WatchedFile>,
    pub folders: Vec<Seen>,
    /// Artifacts by their name in a run, with the SHA-256 of their content.
    pub digests: BTreeMap<String, String>,
    /// The load connected to something or started a process, so files do not tell its result.
    pub reached_out: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WatchedFile {
    pub seen: Seen,
    /// Relative to the root, with links resolved.
    pub name: String,
    /// The load wrote this file itself, so a newer one is no edit.
    pub generated: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Progress {
    pub cases_done: u64,
    pub cases_total: u64,
    pub calls_made: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Finished {
    pub key: String,
    /// Unrounded, unlike the figures in the stored run.
    pub target_usd: f64,
    pub judge_usd: f64,
    /// What the target raised, and for how many cases.
    pub exceptions: Vec<(Raised, u64)>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Failure {
    /// The file neither assigns nor from-imports this name.
    NameNotBound(String),
    DiglineNotImported,
    /// A file is not valid Python, TOML, JSON or UTF-8.
    Unparsed {
        file: PathBuf,
        name: String,
        line: Option<u64>,
        column: Option<u64>,
    },
    Raised(Raised),
    /// digline's own refusal, with every value that it quoted masked.
    Rejected {
        masked: String,
        at: Option<String>,
    },
    DeclaredFileOutside(String),
    DeclaredFileMissing(String),
    /// The suite asked for a call after the last one acknowledged.
    OverCount,
    /// Project code tried to change the store.
    StoreWrite {
        at: Option<String>,
    },
}

/// An exception, without its message.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Raised {
    pub kind: String,
    /// `file:line`, in project code where the traceback has any.
    pub at: Option<String>,
    /// The module that could not be imported.
    pub module: Option<String>,
    pub errno: Option<i32>,
}

/// Neither side leaves data half-changed under a lock, so a poisoned one is as good as any.
pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
