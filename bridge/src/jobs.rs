//! `--jobs`: digline's driver is sequential, so each case is given to it as a suite of its own.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread;

use pyo3::exceptions::PyLookupError;
use pyo3::prelude::*;
use pyo3::types::{PyCFunction, PyTuple};

use crate::gate::Gate;
use crate::measure::Recorder;
use crate::{call, locked, replace};

const PYTHON_STACK: usize = 16 << 20;

/// A one-case run for each case, in their order, and what the judges used in all.
pub fn side_by_side<'py>(
    suite: &Bound<'py, PyAny>,
    cases: Vec<Py<PyAny>>,
    gate: &Py<Gate>,
    recorder: &Py<Recorder>,
    jobs: usize,
) -> PyResult<(Vec<Py<PyAny>>, Bound<'py, PyAny>)> {
    let py = suite.py();
    // A judge adds to its counters without a lock. Threads then take turns only while they wait,
    // never in the middle of an addition.
    py.import("sys")?.call_method1("setswitchinterval", (0.5,))?;
    // digline bills judges by how far their shared counters move during one `execute`, which
    // overlapping ones would each count. So they all run inside the only call of an outer
    // `execute`, which then errors so as to ask no judge itself.
    let outcome = Arc::new(Mutex::new(Ok(Vec::new())));
    let shared =
        (suite.clone().unbind(), gate.clone_ref(py), recorder.clone_ref(py), Arc::clone(&outcome));
    let run_all = PyCFunction::new_closure(py, None, None, move |arguments, _| -> PyResult<()> {
        let (suite, gate, recorder, outcome) = &shared;
        let run_one = |py: Python<'_>, case: &Py<PyAny>| {
            execute_alone(suite.bind(py), case.bind(py), gate.bind(py), Some(recorder))
                .map(Bound::unbind)
        };
        *locked(outcome) = arguments.py().detach(|| on_threads(&cases, jobs, gate.get(), run_one));
        Err(PyLookupError::new_err("not a case of the suite"))
    })?;
    let meter = py.import("digline.run")?.call_method1("Case", ("meter",))?;
    let outer = execute_alone(suite, &meter, &run_all, None)?;
    let parts = std::mem::replace(&mut *locked(&outcome), Ok(Vec::new()))?;
    Ok((parts, outer.getattr("usage")?.getattr("judge")?))
}

fn execute_alone<'py>(
    suite: &Bound<'py, PyAny>,
    case: &Bound<'py, PyAny>,
    target: &Bound<'py, PyAny>,
    on_case: Option<&Py<Recorder>>,
) -> PyResult<Bound<'py, PyAny>> {
    let (py, none) = (suite.py(), PyTuple::empty(suite.py()));
    let part =
        call!(replace(py)?, (suite,), cases = (case,), run_assertions = &none, pinned = &none)?;
    call!(
        py.import("digline.run")?.getattr("execute")?,
        (part, target),
        created_at = "",
        on_case = on_case
    )
}

/// The first error closes the gate, and is the one returned: the others are calls refused after it.
fn on_threads(
    cases: &[Py<PyAny>],
    jobs: usize,
    gate: &Gate,
    run_one: impl Fn(Python<'_>, &Py<PyAny>) -> PyResult<Py<PyAny>> + Sync,
) -> PyResult<Vec<Py<PyAny>>> {
    let (next, parts) = (AtomicUsize::new(0), Mutex::new(Vec::new()));
    let work = |py: Python<'_>| {
        let unclaimed = std::iter::repeat_with(|| next.fetch_add(1, SeqCst));
        for at in unclaimed.take_while(|&at| at < cases.len() && !gate.is_closed()) {
            match run_one(py, &cases[at]) {
                Ok(part) => locked(&parts).push((at, part)),
                Err(error) if gate.close() => return Err(error),
                Err(_) => break,
            }
        }
        Ok(())
    };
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
    })?;
    let mut parts = std::mem::take(&mut *locked(&parts));
    parts.sort_by_key(|(at, _)| *at);
    Ok(parts.into_iter().map(|(_, part)| part).collect())
}
