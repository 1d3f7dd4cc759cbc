//! Reads a `.py` before it runs, so that naming `deploy.py` as the suite does not deploy.

use std::path::Path;

use digline_protocol::Failure;
use pyo3::prelude::*;

use crate::failure::{self, Stop};
use crate::{audit, text};

#[derive(Default)]
struct Found {
    binds_name: bool,
    imports_digline: bool,
}

pub fn check(py: Python<'_>, file: &Path, attribute: Option<&str>) -> Result<(), Stop> {
    audit::watch(file.to_path_buf());
    let source = std::fs::read_to_string(file).map_err(|error| match error.kind() {
        std::io::ErrorKind::InvalidData => Stop::Known(failure::unparsed(file.into(), None)),
        _ => Stop::Python(error.into()),
    })?;
    let tree =
        py.import("ast")?.call_method1("parse", (source, file.as_os_str())).map_err(|error| {
            error.display(py);
            Stop::Known(failure::unparsed(file.into(), Some(error.value(py))))
        })?;
    let name = attribute.unwrap_or("suite");
    let mut found = Found::default();
    visit(&tree, name, true, &mut found)?;
    if !found.binds_name {
        return Err(Stop::Known(Failure::NameNotBound(name.into())));
    }
    // Any script binds some name, so a name of the caller's choosing proves less.
    if attribute.is_some() && !found.imports_digline {
        return Err(Stop::Known(Failure::DiglineNotImported));
    }
    Ok(())
}

/// Walks statements and assignment targets, never expressions: a suite may hold thousands of cases.
fn visit(node: &Bound<'_, PyAny>, name: &str, mut global: bool, found: &mut Found) -> PyResult<()> {
    let is_digline = |module: String| module.split('.').next() == Some("digline");
    let children: &[&str] = match node.get_type().name()?.to_str()? {
        "Name" => {
            found.binds_name |= global && node.getattr("id")?.eq(name)?;
            &[]
        }
        "AnnAssign" if !node.getattr("value")?.is_none() => {
            return visit(&node.getattr("target")?, name, global, found);
        }
        "Import" => {
            for alias in node.getattr("names")?.try_iter()? {
                found.imports_digline |= is_digline(text(&alias?.getattr("name")?)?);
            }
            &[]
        }
        "ImportFrom" => {
            found.imports_digline |= is_digline(text(&node.getattr("module")?)?);
            for alias in node.getattr("names")?.try_iter()? {
                let alias = alias?;
                let field = if alias.getattr("asname")?.is_none() { "name" } else { "asname" };
                found.binds_name |= global && alias.getattr(field)?.eq(name)?;
            }
            &[]
        }
        "Assign" => &["targets"],
        "Tuple" | "List" => &["elts"],
        "FunctionDef" | "AsyncFunctionDef" | "ClassDef" => {
            global = false;
            &["body"]
        }
        _ => &["body", "orelse", "finalbody", "handlers", "cases"],
    };
    for field in children {
        if let Some(nodes) = node.getattr_opt(*field)? {
            nodes.try_iter()?.try_for_each(|child| visit(&child?, name, global, found))?;
        }
    }
    Ok(())
}
