//! Turns an exception into a failure that holds positions and no values. The message and the
//! traceback go to stderr.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use digline_protocol::{Failure, Raised};
use pyo3::exceptions::{PyImportError, PyOSError, PySyntaxError, PyUnicodeDecodeError};
use pyo3::prelude::*;

use crate::{audit, environment, gate, mask, text};

pub enum Stop {
    Python(PyErr),
    Known(Failure),
}

impl From<PyErr> for Stop {
    fn from(error: PyErr) -> Self {
        Self::Python(error)
    }
}

impl Stop {
    pub fn into_failure(self, py: Python<'_>) -> Failure {
        let error = match self {
            Self::Known(failure) => return failure,
            Self::Python(error) => error,
        };
        // Printing a traceback opens files, which are not the suite's reads.
        audit::stop_watching();
        error.display(py);
        if error.is_instance_of::<gate::CallRefused>(py) {
            return Failure::OverCount;
        }
        classify(py, &error).unwrap_or_else(|_| Failure::Raised(raised(py, &error)))
    }
}

fn classify(py: Python<'_>, outermost: &PyErr) -> PyResult<Failure> {
    let digline: PathBuf = py.import("digline")?.getattr("__path__")?.get_item(0)?.extract()?;
    let mut sources = BTreeSet::from([digline.join("host/toml_errors.py")]);
    let mut error = outermost.clone_ref(py);
    // digline wraps what it catches, so the fault is somewhere down its chain of causes.
    loop {
        let frames = frames(py, &error);
        let by_digline = frames.last().is_some_and(|(file, _)| file.starts_with(&digline));
        let at = project_position(&frames);
        let fault = raised(py, &error);
        let read_only = fault.errno == Some(rustix::io::Errno::ROFS.raw_os_error())
            && text(error.value(py))?.contains(digline_protocol::STORE_FOLDER);
        if read_only || text(error.value(py))? == audit::STORE_REFUSAL {
            return Ok(Failure::StoreWrite { at });
        }
        if let Some(failure) = unparsed_file(py, &error) {
            return Ok(failure);
        }
        // With no project code in the way, only a suite's declaration can have named the file.
        if at.is_none()
            && fault.kind == "FileNotFoundError"
            && let Ok(file) = error.value(py).getattr("filename")?.extract::<PathBuf>()
        {
            return Ok(Failure::DeclaredFileMissing(audit::name_of(&file)));
        }
        let wrapped = !error.value(py).is(outermost.value(py));
        // digline's own refusals are `ValueError`s or classes of its own.
        let is_builtin = error.get_type(py).module()? == "builtins" && fault.kind != "ValueError";
        let is_the_fault =
            if wrapped { !by_digline && at.is_some() } else { !by_digline || is_builtin };
        if is_the_fault {
            return Ok(Failure::Raised(fault));
        }
        sources.extend(
            frames.into_iter().map(|(file, _)| file).filter(|file| file.starts_with(&digline)),
        );
        let inner = error.value(py).getattr("__context__")?;
        if inner.is_none() || !by_digline {
            let masked = mask::own_words(py, &text(outermost.value(py))?, &sources)?;
            return Ok(Failure::Rejected {
                masked,
                at: project_position(&self::frames(py, outermost)),
            });
        }
        error = PyErr::from_value(inner);
    }
}

pub fn raised(py: Python<'_>, error: &PyErr) -> Raised {
    let frames = frames(py, error);
    let innermost = frames
        .last()
        .and_then(|(file, line)| Some(format!("{}:{line}", environment::within(file)?.display())));
    let field = |name| error.value(py).getattr(name).ok();
    let is_dotted = |name: &String| name.chars().all(|c| c.is_alphanumeric() || "._".contains(c));
    Raised {
        kind: error
            .get_type(py)
            .name()
            .map_or_else(|_| "Exception".into(), |name| name.to_string()),
        at: project_position(&frames).or(innermost),
        module: field("name")
            .filter(|_| error.is_instance_of::<PyImportError>(py))
            .and_then(|name| name.extract().ok())
            .filter(is_dotted),
        errno: field("errno")
            .filter(|_| error.is_instance_of::<PyOSError>(py))
            .and_then(|errno| errno.extract().ok())
            .filter(|errno| (1..256).contains(errno)),
    }
}

/// The traceback's frames that lie in real files, outermost first.
fn frames(py: Python<'_>, error: &PyErr) -> Vec<(PathBuf, u64)> {
    let first = error.traceback(py).map(Bound::into_any);
    std::iter::successors(first, |entry| {
        entry.getattr("tb_next").ok().filter(|next| !next.is_none())
    })
    .flat_map(|entry| -> PyResult<(PathBuf, u64)> {
        let file = entry.getattr("tb_frame")?.getattr("f_code")?.getattr("co_filename")?;
        Ok((file.extract()?, entry.getattr("tb_lineno")?.extract()?))
    })
    .filter(|(file, _)| file.is_file())
    .collect()
}

fn project_position(frames: &[(PathBuf, u64)]) -> Option<String> {
    let (file, line) = frames.iter().rfind(|(file, _)| environment::within(file).is_none())?;
    Some(format!("{}:{line}", audit::name_of(file)))
}

/// A parser's error, blamed on the file whose content it was given.
fn unparsed_file(py: Python<'_>, error: &PyErr) -> Option<Failure> {
    let value = error.value(py);
    if error.is_instance_of::<PySyntaxError>(py) {
        let file: PathBuf = value.getattr("filename").ok()?.extract().ok()?;
        return file.is_file().then(|| unparsed(file, Some(value)));
    }
    let file = audit::last_read().filter(|file| file.is_file())?;
    let guilty = match error.get_type(py).name().ok()?.to_str().ok()? {
        "TOMLDecodeError" => file.extension()? == "toml",
        "JSONDecodeError" => holds_document(&file, &text(&value.getattr("doc").ok()?).ok()?),
        _ => {
            error.is_instance_of::<PyUnicodeDecodeError>(py)
                && std::fs::read_to_string(&file).is_err()
        }
    };
    guilty.then(|| unparsed(file, Some(value)))
}

fn holds_document(file: &Path, document: &str) -> bool {
    std::fs::read_to_string(file).is_ok_and(|content| content.lines().eq(document.lines()))
}

pub fn unparsed(file: PathBuf, error: Option<&Bound<'_, PyAny>>) -> Failure {
    let number = |name| error?.getattr(name).ok()?.extract().ok();
    // Before Python 3.14, tomllib gives the position only at the end of its message.
    let from_message = || {
        let message = text(error?).ok()?;
        let (line, column) = message.rsplit_once("(at line ")?.1.split_once(", column ")?;
        Some((line.parse().ok(), column.trim_end_matches(')').parse().ok()))
    };
    let (line, column) = match number("lineno") {
        Some(line) => (Some(line), number("colno").or(number("offset"))),
        None => from_message().unwrap_or_default(),
    };
    Failure::Unparsed { name: audit::name_of(&file), file, line, column }
}
