//! The target as digline's driver sees it: no call gets through after the last one acknowledged.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};

use digline_protocol::Raised;
use pyo3::exceptions::PyBaseException;
use pyo3::prelude::*;

use crate::{failure, locked};

// digline turns an `Exception` into an errored case and goes on.
pyo3::create_exception!(digline_bridge, CallRefused, PyBaseException);

#[pyclass(frozen)]
pub struct Gate {
    target: Py<PyAny>,
    calls_allowed: u64,
    calls_made: AtomicU64,
    is_closed: AtomicBool,
    exceptions: Mutex<BTreeMap<Raised, u64>>,
}

/// digline looks a target's attributes up statically, so forwarding by `__getattr__` would lose them.
#[pymethods]
impl Gate {
    #[getter]
    fn config<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        py.import("digline.run")?.call_method1("target_config", (&self.target,))?.getattr("values")
    }

    #[getter]
    fn price_digest<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        py.import("digline.run")?.call_method1("price_digest_of", (&self.target,))
    }

    fn __call__(&self, py: Python<'_>, case: &Bound<'_, PyAny>) -> PyResult<Py<PyAny>> {
        let within_count = |made| (made < self.calls_allowed).then_some(made + 1);
        if self.is_closed() || self.calls_made.fetch_update(SeqCst, SeqCst, within_count).is_err() {
            return Err(CallRefused::new_err("no further call to the target was acknowledged"));
        }
        self.target.call1(py, (case,)).inspect_err(|error| {
            let raised = failure::raised(py, error);
            let count = *locked(&self.exceptions)
                .entry(raised)
                .and_modify(|count| *count += 1)
                .or_insert(1);
            if count == 1 {
                error.display(py);
            }
        })
    }
}

impl Gate {
    pub fn new(target: &Bound<'_, PyAny>, calls_allowed: u64) -> Self {
        Self {
            target: target.clone().unbind(),
            calls_allowed,
            calls_made: AtomicU64::new(0),
            is_closed: AtomicBool::new(false),
            exceptions: Mutex::default(),
        }
    }

    /// Says whether it was open until now.
    pub fn close(&self) -> bool {
        !self.is_closed.swap(true, SeqCst)
    }

    pub fn is_closed(&self) -> bool {
        self.is_closed.load(SeqCst)
    }

    pub fn calls_made(&self) -> u64 {
        self.calls_made.load(SeqCst)
    }

    /// What the target raised, and how often.
    pub fn exceptions(&self) -> Vec<(Raised, u64)> {
        locked(&self.exceptions).clone().into_iter().collect()
    }
}
