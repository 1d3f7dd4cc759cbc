//! The interpreter's environment: where it lies, and whether its digline is one we can speak for.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use digline_protocol::{Environment, OUTPUT_VERSION, Reply, SCHEMA_VERSION, Seen, Unfit};
use pyo3::prelude::*;

use crate::{failure, text};

/// The `site-packages` folders, the standard library's, then the installation's own.
static FOLDERS: OnceLock<Vec<PathBuf>> = OnceLock::new();

/// The path from the environment's folder that holds it, if one does.
pub fn within(path: &Path) -> Option<&Path> {
    FOLDERS.get()?.iter().find_map(|folder| path.strip_prefix(folder).ok())
}

pub fn import_digline(py: Python<'_>) -> PyResult<Reply> {
    let search_path: Vec<PathBuf> = py.import("sys")?.getattr("path")?.extract()?;
    let mut folders: Vec<PathBuf> = search_path
        .into_iter()
        .filter(|folder| folder.ends_with("site-packages") || folder.ends_with("dist-packages"))
        .collect();
    let packages = folders.iter().cloned().map(Seen::now).collect();
    let os_module: PathBuf = py.import("os")?.getattr("__file__")?.extract()?;
    folders.extend(os_module.parent().map(Path::to_path_buf));
    for prefix in ["prefix", "base_prefix"] {
        let prefix: PathBuf = py.import("sys")?.getattr(prefix)?.extract()?;
        // A project may lie under /usr, as its Python does.
        folders.extend((!std::env::current_dir()?.starts_with(&prefix)).then_some(prefix));
    }
    let resolved: Vec<PathBuf> = folders.iter().flat_map(|folder| folder.canonicalize()).collect();
    FOLDERS.get_or_init(|| [folders, resolved].concat());

    // Imports make no garbage worth collecting, now or in any later pass.
    let gc = py.import("gc")?;
    gc.call_method0("disable")?;
    let reply = match versions(py) {
        Ok((digline, SCHEMA_VERSION, OUTPUT_VERSION)) => {
            Reply::Ready(Environment { digline, packages })
        }
        Ok((version, schema, output)) => {
            Reply::Unfit(Unfit::OtherDigline { version, schema, output })
        }
        Err(error) => {
            error.display(py);
            Reply::Unfit(Unfit::NoDigline(failure::raised(py, &error)))
        }
    };
    gc.call_method0("freeze")?;
    gc.call_method0("enable")?;
    Ok(reply)
}

fn versions(py: Python<'_>) -> PyResult<(String, i64, i64)> {
    let version = text(&py.import("digline")?.getattr("__version__")?)?;
    let schema = py.import("digline.core.run")?.getattr("SCHEMA_VERSION")?.extract()?;
    let output = py.import("digline.wire")?.getattr("OUTPUT_VERSION")?.extract()?;
    if (schema, output) == (SCHEMA_VERSION, OUTPUT_VERSION) {
        py.import("digline.host")?;
    }
    Ok((version, schema, output))
}
