//! The module that runs inside the worker's CPython.

#[pyo3::pymodule]
mod digline_bridge {}
