//! Which paths project code may not change: the store, less the runs of an acknowledged run.

use std::path::{Path, PathBuf};
use std::sync::{LazyLock, OnceLock};

use digline_protocol::{STORE_FOLDER, Stamp, entries};
use pyo3::PyResult;
use pyo3::exceptions::PyPermissionError;

use crate::{paths, system};

pub const STORE_REFUSAL: &str = "digline-mcp keeps .digline read-only to project code";

/// As resolved and as named, since `.digline` may be a link.
static STORE: LazyLock<[PathBuf; 2]> = LazyLock::new(|| {
    let store = paths::root().join(STORE_FOLDER);
    [paths::resolve(&store), store]
});
static WRITABLE: OnceLock<PathBuf> = OnceLock::new();

pub fn allow_writes(runs: PathBuf) {
    WRITABLE.get_or_init(|| paths::resolve(&runs));
}

/// `.DIGLINE` is the store on a file system that ignores case, as macOS has by default.
fn lies_in(path: &Path, folder: &Path) -> bool {
    let mut parts = path.iter();
    folder.iter().all(|wanted| parts.next().is_some_and(|part| part.eq_ignore_ascii_case(wanted)))
}

pub fn in_store(path: &Path) -> bool {
    STORE.iter().any(|store| lies_in(path, store))
}

pub fn check_change(path: &Path) -> PyResult<()> {
    if in_store(path) && !WRITABLE.get().is_some_and(|runs| path.starts_with(runs)) {
        return Err(PyPermissionError::new_err(STORE_REFUSAL));
    }
    Ok(())
}

/// Moving or removing a folder above the store takes the store with it.
pub fn check_removal(path: &Path) -> PyResult<()> {
    check_change(STORE.iter().find(|store| lies_in(store, path)).map_or(path, |store| store))
}

/// The folder that a descriptor stands for. A Linux without `/proc` cannot say, but the folders
/// that matter are few enough to be compared with it.
pub fn folder_of(descriptor: u32) -> Option<PathBuf> {
    system::path_of_descriptor(descriptor).or_else(|| {
        let identity = system::identity_of_descriptor(descriptor)?;
        let tenants: Vec<PathBuf> = entries(&STORE[0]).collect();
        let above = STORE[0].ancestors().map(Path::to_path_buf);
        (above.chain(tenants.iter().flat_map(entries)).chain(tenants.iter().cloned()))
            .find(|folder| Stamp::of(folder).is_some_and(|stamp| stamp.identity == identity))
    })
}
