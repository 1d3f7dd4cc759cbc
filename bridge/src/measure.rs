//! Runs a suite with digline's driver, behind the gate and into digline's journal.

use std::sync::{Mutex, PoisonError};

use digline_protocol::{Finished, Progress, Reply};
use pyo3::prelude::*;
use pyo3::sync::MutexExt;
use pyo3::types::PyDict;

use crate::gate::Gate;
use crate::link::Link;
use crate::load::{Launch, Loaded};
use crate::{call, jobs, replace, text};

/// The driver's `on_case`: journals a finished case, and tells the server.
#[pyclass(frozen)]
pub struct Recorder {
    journal: Py<PyAny>,
    gate: Py<Gate>,
    link: Link,
    cases_total: u64,
    /// The journal is written under this lock.
    cases_done: Mutex<u64>,
}

#[pymethods]
impl Recorder {
    fn __call__(&self, py: Python<'_>, progress: &Bound<'_, PyAny>) -> PyResult<()> {
        let mut cases_done =
            self.cases_done.lock_py_attached(py).unwrap_or_else(PoisonError::into_inner);
        self.journal.call_method1(py, "append", (progress,))?;
        *cases_done += 1;
        self.tell(*cases_done);
        Ok(())
    }
}

impl Recorder {
    fn tell(&self, cases_done: u64) {
        let calls_made = self.gate.get().calls_made();
        self.link.send(&Reply::Progress(Progress {
            cases_done,
            cases_total: self.cases_total,
            calls_made,
        }));
    }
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
    let done = py.get_type::<PyDict>().call1((prepared.getattr("done")?,))?;
    let mut pending = Vec::new();
    for case in suite.getattr("cases")?.try_iter()? {
        let case = case?;
        if !done.contains(case.getattr("id")?)? {
            pending.push(case.unbind());
        }
    }
    let (journal, key) = begin(suite, launch, link)?;
    let gate = Py::new(py, Gate::new(target, calls))?;
    let recorder = Recorder {
        journal: journal.clone().unbind(),
        gate: gate.clone_ref(py),
        link: link.clone(),
        cases_total: pending.len() as u64,
        cases_done: Mutex::new(0),
    };
    recorder.tell(0);
    let recorder = Py::new(py, recorder)?;

    // With one job, the `execute` below runs the cases, on the main thread. With more, it finds
    // them done.
    let (mut spent, mut judge_usage) = (prepared.getattr("spent")?, None);
    if jobs > 1 {
        let (parts, judged) = jobs::side_by_side(suite, pending, &gate, &recorder, jobs)?;
        // Costs are added in the suite's order, so that the sum does not depend on `--jobs`.
        for part in parts.iter().map(|part| part.bind(py)) {
            let result = part.getattr("results")?.get_item(0)?;
            done.set_item(result.getattr("case_id")?, result)?;
            let usage = part.getattr("usage")?.getattr("target")?;
            spent = if spent.is_none() { usage } else { spent.add(usage)? };
        }
        judge_usage = Some(judged);
    }
    let mut run = call!(
        py.import("digline.run")?.getattr("execute")?,
        (suite, &gate),
        created_at = prepared.getattr("created_at")?,
        git_commit = prepared.getattr("header")?.getattr("git_commit")?,
        artifacts = &launch.artifacts,
        pinned = &launch.pinned,
        modules_unchecked = loaded.form.getattr("modules_unchecked")?,
        done = done,
        spent = spent,
        on_case = recorder,
    )?;
    if let Some(judged) = judge_usage {
        let usage = call!(replace(py)?, (run.getattr("usage")?,), judge = judged)?;
        run = call!(replace(py)?, (run,), usage = usage)?;
    }
    store.call_method1("write_run", (&run,))?;
    journal.call_method0("complete")?;
    let usd = |side| run.getattr("usage")?.getattr(side)?.getattr("spent_usd")?.extract();
    Ok(Finished {
        key,
        target_usd: usd("target")?,
        judge_usd: usd("judge")?,
        exceptions: gate.get().exceptions(),
    })
}

/// Opens the journal, and lets the target check the cases. Returns the journal and the run's key.
fn begin<'py>(
    suite: &Bound<'py, PyAny>,
    launch: &Launch<'py>,
    link: &Link,
) -> PyResult<(Bound<'py, PyAny>, String)> {
    let (py, Launch { target, prepared, store, .. }) = (suite.py(), launch);
    let resumed = prepared.getattr("resume")?;
    if !resumed.is_none() {
        py.import("digline.host")?.call_method1("seed_observed", (suite, target, &resumed))?;
    }
    let journal = store.call_method1("open_journal", (prepared.getattr("header")?,))?;
    let key = text(&journal.getattr("key")?)?;
    link.send(&Reply::Started { key: key.clone() });
    if target.is_instance(&py.import("digline.run")?.getattr("Preflight")?)?
        && let Err(error) = target.call_method1("preflight", (suite.getattr("cases")?,))
    {
        if resumed.is_none() {
            // Nothing was spent, so there is nothing to resume.
            journal.call_method0("complete")?;
        }
        return Err(error);
    }
    Ok((journal, key))
}
