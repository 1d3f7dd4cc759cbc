//! Runs a suite with digline's driver: cases go through `execute` in batches, behind the gate and
//! into digline's journal, and a last `execute` assembles the run from their results.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;

use digline_protocol::{Finished, Progress, Raised, Reply};
use pyo3::exceptions::{PyBaseException, PyLookupError};
use pyo3::prelude::*;
use pyo3::sync::MutexExt;
use pyo3::types::{PyCFunction, PyDict, PyTuple};

use crate::link::Link;
use crate::load::{Launch, Loaded};
use crate::{call, failure, text};

// digline turns an `Exception` into an errored case and goes on.
pyo3::create_exception!(digline_bridge, CallRefused, PyBaseException);

/// What the threads of one run share.
struct Measuring {
    suite: Py<PyAny>,
    target: Py<PyAny>,
    link: Link,
    calls_allowed: u64,
    calls_made: AtomicU64,
    cases_total: u64,
    stopped: AtomicBool,
    exceptions: Mutex<BTreeMap<Raised, u64>>,
    journal: Py<PyAny>,
    /// Each finished case's progress record, by its id. The journal is written under this lock.
    finished: Mutex<HashMap<String, Py<PyAny>>>,
}

pub fn run(
    loaded: &Loaded<'_>,
    launch: &Launch<'_>,
    link: &Link,
    calls: u64,
    jobs: usize,
) -> PyResult<Finished> {
    let Launch { target, prepared, store, .. } = launch;
    let (py, suite) = (target.py(), &loaded.suite);
    let driver = py.import("digline.run")?;
    let resumed = prepared.getattr("resume")?;
    if !resumed.is_none() {
        py.import("digline.host")?.call_method1("seed_observed", (suite, target, &resumed))?;
    }
    let done = py.get_type::<PyDict>().call1((prepared.getattr("done")?,))?;
    let mut pending = Vec::new();
    for case in suite.getattr("cases")?.try_iter()? {
        let case = case?;
        if !done.contains(case.getattr("id")?)? {
            pending.push(case.unbind());
        }
    }

    let journal = store.call_method1("open_journal", (prepared.getattr("header")?,))?;
    let key = text(&journal.getattr("key")?)?;
    link.send(&Reply::Started { key: key.clone() });
    if target.is_instance(&driver.getattr("Preflight")?)?
        && let Err(error) = target.call_method1("preflight", (suite.getattr("cases")?,))
    {
        if resumed.is_none() {
            // Nothing was spent, so there is nothing to resume.
            journal.call_method0("complete")?;
        }
        return Err(error);
    }

    let measuring = Arc::new(Measuring {
        suite: suite.clone().unbind(),
        target: target.clone().unbind(),
        link: link.clone(),
        calls_allowed: calls,
        calls_made: AtomicU64::new(0),
        cases_total: pending.len() as u64,
        stopped: AtomicBool::new(false),
        exceptions: Mutex::default(),
        journal: journal.clone().unbind(),
        finished: Mutex::default(),
    });
    link.send(&Reply::Progress(measuring.progress(0)));
    let judge_usage = measuring.run_cases(py, pending, jobs)?;
    let usage = assemble(loaded, launch, &measuring, &done, &judge_usage)?;
    journal.call_method0("complete")?;
    let exceptions = measuring.exceptions.lock().unwrap_or_else(PoisonError::into_inner).clone();
    Ok(Finished {
        key,
        target_usd: usage.getattr("target")?.getattr("spent_usd")?.extract()?,
        judge_usd: judge_usage.getattr("spent_usd")?.extract()?,
        exceptions: exceptions.into_iter().collect(),
    })
}

/// Stores the run, and returns its usage.
fn assemble<'py>(
    loaded: &Loaded<'py>,
    launch: &Launch<'py>,
    measuring: &Measuring,
    done: &Bound<'py, PyAny>,
    judge_usage: &Bound<'py, PyAny>,
) -> PyResult<Bound<'py, PyAny>> {
    let Launch { target, prepared, .. } = launch;
    let (py, suite) = (target.py(), &loaded.suite);
    let driver = py.import("digline.run")?;
    let mut spent = prepared.getattr("spent")?;
    let finished = measuring.finished.lock().unwrap_or_else(PoisonError::into_inner);
    // Costs are added in the suite's order, so that the sum does not depend on `--jobs`.
    for case in suite.getattr("cases")?.try_iter()? {
        let id = case?.getattr("id")?;
        let Some(progress) = finished.get(&text(&id)?) else { continue };
        done.set_item(id, progress.getattr(py, "result")?)?;
        let usage = progress.bind(py).getattr("usage")?;
        spent = if spent.is_none() { usage } else { spent.add(usage)? };
    }
    // It describes the target and cannot be called, so the gate stays the only way in.
    let description = call!(
        py.import("types")?.getattr("SimpleNamespace")?,
        (),
        config = driver.call_method1("target_config", (target,))?.getattr("values")?,
        price_digest = driver.call_method1("price_digest_of", (target,))?,
    )?;
    let run = call!(
        driver.getattr("execute")?,
        (suite, description),
        created_at = prepared.getattr("created_at")?,
        git_commit = prepared.getattr("header")?.getattr("git_commit")?,
        artifacts = &launch.artifacts,
        pinned = &launch.pinned,
        modules_unchecked = loaded.form.getattr("modules_unchecked")?,
        done = done,
        spent = spent,
    )?;
    let usage = call!(replace(py)?, (run.getattr("usage")?,), judge = judge_usage)?;
    launch.store.call_method1("write_run", (call!(replace(py)?, (run,), usage = &usage)?,))?;
    Ok(usage)
}

fn replace(py: Python<'_>) -> PyResult<Bound<'_, PyAny>> {
    py.import("dataclasses")?.getattr("replace")
}

/// A Python callable of one argument.
fn callback<'py>(
    py: Python<'py>,
    body: impl Fn(&Bound<'_, PyAny>) -> PyResult<Py<PyAny>> + Send + Sync + 'static,
) -> PyResult<Bound<'py, PyCFunction>> {
    PyCFunction::new_closure(py, None, None, move |arguments, _| body(&arguments.get_item(0)?))
}

impl Measuring {
    /// Runs every pending case, and returns what the judges used.
    fn run_cases<'py>(
        self: &Arc<Self>,
        py: Python<'py>,
        cases: Vec<Py<PyAny>>,
        jobs: usize,
    ) -> PyResult<Bound<'py, PyAny>> {
        // digline bills judges by how far their shared counters move during one `execute`, which
        // overlapping batches would each count. So the batches run inside the only call of an
        // outer `execute`, which then errors so as to ask no judge itself.
        let outcome = Arc::new(Mutex::new(Ok(())));
        let (measuring, inner_outcome) = (Arc::clone(self), Arc::clone(&outcome));
        let all_batches = callback(py, move |case| {
            let result = match jobs {
                _ if cases.is_empty() => Ok(()),
                // On the main thread, where a target may rely on signals or an event loop.
                1 => measuring.run_batch(case.py(), &cases),
                _ => measuring.side_by_side(case.py(), &cases, jobs),
            };
            *inner_outcome.lock().unwrap_or_else(PoisonError::into_inner) = result;
            Err(PyLookupError::new_err("not a case of the suite"))
        })?;
        let meter = py.import("digline.run")?.call_method1("Case", ("meter",))?;
        let outer = self.execute(py, &[meter.unbind()], all_batches, None)?;
        std::mem::replace(&mut *outcome.lock().unwrap_or_else(PoisonError::into_inner), Ok(()))?;
        outer.getattr("usage")?.getattr("judge")
    }

    fn side_by_side(
        self: &Arc<Self>,
        py: Python<'_>,
        cases: &[Py<PyAny>],
        jobs: usize,
    ) -> PyResult<()> {
        const PYTHON_STACK: usize = 16 << 20;
        // A judge adds to its counters without a lock. Threads then take turns only while they
        // wait, never in the middle of an addition.
        py.import("sys")?.call_method1("setswitchinterval", (0.5,))?;
        let next = AtomicUsize::new(0);
        let work = |py: Python<'_>| {
            while let Some(case) =
                cases.get(next.fetch_add(1, SeqCst)).filter(|_| !self.stopped.load(SeqCst))
            {
                if let Err(error) = self.run_batch(py, std::slice::from_ref(case)) {
                    // Only the first error is a cause: the others are calls refused after it.
                    return if self.stopped.swap(true, SeqCst) { Ok(()) } else { Err(error) };
                }
            }
            Ok(())
        };
        py.detach(|| {
            thread::scope(|scope| {
                let start = |_| {
                    thread::Builder::new()
                        .stack_size(PYTHON_STACK)
                        .spawn_scoped(scope, || Python::attach(work))
                };
                let threads: Vec<_> = (0..jobs.min(cases.len())).map(start).collect();
                threads.into_iter().try_for_each(|thread| {
                    thread?.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
                })
            })
        })
    }

    fn run_batch(self: &Arc<Self>, py: Python<'_>, cases: &[Py<PyAny>]) -> PyResult<()> {
        let (gated, journalled) = (Arc::clone(self), Arc::clone(self));
        let target = callback(py, move |case| gated.call_target(case))?;
        let on_case = callback(py, move |progress| {
            journalled.record(progress).map(|()| progress.py().None())
        })?;
        self.execute(py, cases, target, Some(on_case)).map(drop)
    }

    /// digline's `execute`, on the suite's checks and these cases alone.
    fn execute<'py>(
        &self,
        py: Python<'py>,
        cases: &[Py<PyAny>],
        target: Bound<'py, PyCFunction>,
        on_case: Option<Bound<'py, PyCFunction>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let none = PyTuple::empty(py);
        let part = call!(
            replace(py)?,
            (&self.suite,),
            cases = cases,
            run_assertions = &none,
            pinned = &none
        )?;
        call!(
            py.import("digline.run")?.getattr("execute")?,
            (part, target),
            created_at = "",
            on_case = on_case
        )
    }

    /// The gate: no call reaches the target after the last one acknowledged.
    fn call_target(&self, case: &Bound<'_, PyAny>) -> PyResult<Py<PyAny>> {
        let py = case.py();
        let within_count = |made| (made < self.calls_allowed).then_some(made + 1);
        if self.stopped.load(SeqCst)
            || self.calls_made.fetch_update(SeqCst, SeqCst, within_count).is_err()
        {
            return Err(CallRefused::new_err("no further call to the target was acknowledged"));
        }
        self.target.call1(py, (case,)).inspect_err(|error| {
            let raised = failure::raised(py, error);
            let mut exceptions = self.exceptions.lock().unwrap_or_else(PoisonError::into_inner);
            let count = *exceptions.entry(raised).and_modify(|count| *count += 1).or_insert(1);
            drop(exceptions);
            if count == 1 {
                error.display(py);
            }
        })
    }

    fn record(&self, progress: &Bound<'_, PyAny>) -> PyResult<()> {
        let py = progress.py();
        let observed = py.import("digline.run")?.call_method1("target_config", (&self.target,))?;
        let progress = call!(replace(py)?, (progress,), observed_target = observed)?;
        let id = text(&progress.getattr("result")?.getattr("case_id")?)?;
        let mut finished =
            self.finished.lock_py_attached(py).unwrap_or_else(PoisonError::into_inner);
        self.journal.call_method1(py, "append", (&progress,))?;
        finished.insert(id, progress.unbind());
        self.link.send(&Reply::Progress(self.progress(finished.len())));
        Ok(())
    }

    fn progress(&self, cases_done: usize) -> Progress {
        Progress {
            cases_done: cases_done as u64,
            cases_total: self.cases_total,
            calls_made: self.calls_made.load(SeqCst),
        }
    }
}
