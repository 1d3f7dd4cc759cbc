//! Suites: the perimeter, loading and keeping their facts, the gate, and runs in flight.

mod discover;
mod failure;
mod flight;
mod gate;
mod layout;
mod path;
mod pool;
mod tamper;
mod wall;
mod worker;

use std::collections::BTreeSet;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use digline_protocol::{Environment, Facts, Plan, Purpose, Seen, WatchedFile, locked};
use lru::LruCache;
use tokio::sync::Semaphore;

pub use discover::likely_suites;
pub use flight::{Cleared, Flight, Flights, Seat};
pub use gate::{Acknowledged, acknowledge, plan_sentence};
pub use layout::{Claim, RunFolder, is_safe_name};
pub use path::SuitePath;
pub use pool::{Engaged, Workers};
pub use worker::GRACE;

use crate::refusal::{Result, blocking, refusal};
use crate::runtime::Interpreter;

/// How many suites may be loading at once.
const LOADS_AT_ONCE: usize = 4;
const SUITES_KEPT: NonZeroUsize = NonZeroUsize::new(64).unwrap();

/// One load of a suite.
pub struct Suite {
    pub path: SuitePath,
    pub facts: Facts,
    interpreter: Interpreter,
    environment: Environment,
}

impl Suite {
    pub fn plan(&self) -> Result<&Plan> {
        self.facts.plan.as_ref().map_err(|failure| {
            failure::refusal(&format!("{} cannot be run", self.path), failure, &self.interpreter)
        })
    }

    fn sources(&self) -> impl Iterator<Item = &WatchedFile> {
        self.facts.watched.files.iter().filter(|file| !file.generated)
    }

    /// The watched files that are no longer as this load read them.
    pub fn changed_since_load(&self) -> BTreeSet<&str> {
        let changed = self.sources().filter(|file| !file.seen.is_unchanged());
        changed.map(|file| file.name.as_str()).collect()
    }

    /// The watched files that were modified after a run began. `recorded` gives the digest that
    /// the run holds for an artifact, which tells more than any time does.
    pub fn modified_since<'a>(
        &self,
        began: &str,
        recorded: impl Fn(&str) -> Option<&'a str>,
    ) -> BTreeSet<&str> {
        let began =
            began.parse::<jiff::Timestamp>().map_or(i64::MAX, |at| at.as_nanosecond() as i64);
        let modified = |file: &&WatchedFile| match (
            recorded(&file.name),
            self.facts.watched.digests.get(&file.name),
            file.seen.stamp,
        ) {
            (Some(then), Some(now), _) => then != now,
            (then, _, None) => then.is_some(),
            (_, _, Some(stamp)) => !file.generated && stamp.edited_after(began),
        };
        self.facts.watched.files.iter().filter(modified).map(|file| file.name.as_str()).collect()
    }

    /// Whether loading again would give the same facts.
    fn is_current(&self, workers: &Workers) -> bool {
        let watched = &self.facts.watched;
        let files = watched.files.iter().map(|file| &file.seen);
        !watched.reached_out
            && files
                .chain(&watched.folders)
                .chain(&self.environment.packages)
                .all(Seen::is_unchanged)
            && workers.interpreter().is_ok_and(|chosen| chosen == self.interpreter)
    }
}

/// When a load began, and what came of it.
type LastLoad = Option<(Instant, Result<Arc<Suite>>)>;

pub struct Suites {
    pub workers: Arc<Workers>,
    tenant: Option<String>,
    environment: Option<String>,
    loads: Mutex<LruCache<SuitePath, Arc<tokio::sync::Mutex<LastLoad>>>>,
    permits: Arc<Semaphore>,
}

impl Suites {
    pub fn new(workers: Workers, tenant: Option<String>, environment: Option<String>) -> Self {
        Self {
            workers: Arc::new(workers),
            tenant,
            environment,
            loads: Mutex::new(LruCache::new(SUITES_KEPT)),
            permits: Arc::new(Semaphore::new(LOADS_AT_ONCE)),
        }
    }

    pub fn root(&self) -> &PathBuf {
        &self.workers.root
    }

    /// The suite as it is now: from memory if nothing that it depends on has changed. Otherwise
    /// it is loaded, and if that is to run it, the worker comes too.
    pub async fn open(
        &self,
        spec: &str,
        purpose: Purpose,
    ) -> Result<(Arc<Suite>, Option<Engaged>)> {
        let asked = Instant::now();
        let path = SuitePath::new(self.root(), spec)?;
        let entry = Arc::clone(locked(&self.loads).get_or_insert(path.clone(), Arc::default));
        let mut last = entry.lock_owned().await;
        let opened = match &*last {
            // Calls that queued behind one load share the next.
            Some((began, result)) if *began > asked => (result.clone()?, None),
            Some((_, Ok(suite))) if suite.is_current(&self.workers) => (Arc::clone(suite), None),
            _ => {
                let (permit, workers) =
                    (Arc::clone(&self.permits).acquire_owned().await, Arc::clone(&self.workers));
                blocking(move || {
                    let (_permit, began) = (permit, Instant::now());
                    let loaded = workers.load(&path, &purpose);
                    *last = Some((
                        began,
                        loaded.as_ref().map(|(suite, _)| Arc::clone(suite)).map_err(Clone::clone),
                    ));
                    loaded.map(|(suite, engaged)| {
                        (suite, Some(engaged).filter(|_| purpose != Purpose::Read))
                    })
                })
                .await?
            }
        };
        self.verify(&opened.0).map(|()| opened)
    }

    /// For when a later load showed that the facts depend on more than files.
    pub fn forget(&self, path: &SuitePath) {
        locked(&self.loads).pop(path);
    }

    pub fn verify(&self, suite: &Suite) -> Result<()> {
        let Facts { tenant, environment, .. } = &suite.facts;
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
        Ok(())
    }
}
