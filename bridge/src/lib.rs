//! The module that runs inside the worker's CPython. It loads one suite with digline's loader,
//! may run it with digline's driver, and tells the server typed facts about both.

mod audit;
mod environment;
mod failure;
mod gate;
mod git;
mod jobs;
mod link;
mod load;
mod mask;
mod measure;
mod precheck;

use digline_protocol::{Load, Purpose, Reply, Request, locked};
use pyo3::prelude::*;

use failure::Stop;
use link::Link;

#[pymodule]
mod digline_bridge {
    #[pymodule_export]
    use super::serve;
}

/// Returns only after a run, so that Python's own shutdown flushes what the target left open.
#[pyfunction]
fn serve(py: Python<'_>) -> PyResult<()> {
    let link = Link::open()?;
    link.send(&environment::import_digline(py)?);
    if let Some(Request::Load(request)) = link.receive(py)
        && load_and_measure(py, &link, &request)?
    {
        return Ok(());
    }
    // A full shutdown would wait for the suite's threads and take longer than the load did.
    py.import("atexit")?.call_method0("_run_exitfuncs")?;
    for stream in ["stdout", "stderr"] {
        let _ = py.import("sys")?.getattr(stream).and_then(|stream| stream.call_method0("flush"));
    }
    py.import("os")?.call_method1("_exit", (0,)).map(drop)
}

/// Whether the suite was run.
fn load_and_measure(py: Python<'_>, link: &Link, request: &Load) -> PyResult<bool> {
    let commit = (request.purpose != Purpose::Read).then(|| git::commit(request.root.clone()));
    // Taken first, so that an edit made during the load counts as made after the run began.
    let now = py.import("digline.host")?.call_method0("utc_now_iso")?;
    let fail = |stop: Stop| {
        link.send(&Reply::Failed(stop.into_failure(py)));
        Ok(false)
    };
    audit::install(py, request)?;
    let loaded = match load::suite(py, request) {
        Ok(loaded) => loaded,
        Err(stop) => return fail(stop),
    };
    link::restore_stdout();
    let commit = commit.and_then(|inspecting| inspecting.join().ok().flatten());
    let (facts, launch) = match loaded.describe(request, &now, commit) {
        Ok(described) => described,
        Err(error) => return fail(error.into()),
    };
    link.send(&Reply::Loaded(Box::new(facts)));
    let Some(launch) = launch else { return Ok(false) };
    let Some(Request::Measure { calls, jobs, runs }) = link.receive(py) else { return Ok(false) };
    let warning = git::warn_unless_ignored(request.root.clone(), runs.clone());
    audit::allow_writes(runs);
    link.send(&match measure::run(&loaded, &launch, link, calls, jobs) {
        Ok(finished) => Reply::Finished(finished),
        Err(error) => Reply::Failed(Stop::from(error).into_failure(py)),
    });
    let _ = warning.join();
    Ok(true)
}

/// Calls a Python callable with keyword arguments: `call!(function, (a, b), name = value)`.
macro_rules! call {
    ($function:expr, $arguments:expr $(, $name:ident = $value:expr)* $(,)?) => {{
        let function = &$function;
        let keywords = pyo3::types::PyDict::new(function.py());
        $(keywords.set_item(stringify!($name), $value)?;)*
        function.call($arguments, Some(&keywords))
    }};
}
pub(crate) use call;

fn replace(py: Python<'_>) -> PyResult<Bound<'_, PyAny>> {
    py.import("dataclasses")?.getattr("replace")
}

/// A Python value as text. Names may hold lone surrogates, which `extract` would refuse.
fn text(value: &Bound<'_, PyAny>) -> PyResult<String> {
    Ok(value.str()?.to_string_lossy().into_owned())
}

fn texts<C: FromIterator<String>>(values: &Bound<'_, PyAny>) -> PyResult<C> {
    values.try_iter()?.map(|value| text(&value?)).collect()
}
