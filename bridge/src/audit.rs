//! The audit hook. It refuses writes to the store, keeps project code from loading out of stale
//! bytecode, and records what a load reads.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, OnceLock};

use digline_protocol::{Load, STORE_FOLDER, Seen, Watched, WatchedFile};
use pyo3::exceptions::PyPermissionError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyTuple};
use rustix::fs::OFlags;

use crate::{environment, locked, text};

pub const STORE_REFUSAL: &str = "digline-mcp keeps .digline read-only to project code";

struct Perimeter {
    root: PathBuf,
    /// As named and as resolved, since `.digline` may be a link.
    store: [PathBuf; 2],
    writable: OnceLock<PathBuf>,
}

#[derive(Default)]
struct Record {
    files: BTreeMap<PathBuf, Seen>,
    folders: BTreeMap<PathBuf, Seen>,
    written: BTreeSet<PathBuf>,
    last_read: Option<PathBuf>,
    reached_out: bool,
    closed: bool,
}

static PERIMETER: OnceLock<Perimeter> = OnceLock::new();

fn record() -> MutexGuard<'static, Record> {
    static RECORD: OnceLock<Mutex<Record>> = OnceLock::new();
    locked(RECORD.get_or_init(Mutex::default))
}

pub fn install(py: Python<'_>, request: &Load) -> PyResult<()> {
    let store = request.root.join(STORE_FOLDER);
    PERIMETER.get_or_init(|| Perimeter {
        root: request.root.clone(),
        store: [resolve(&store), store],
        writable: OnceLock::new(),
    });
    let sys = py.import("sys")?;
    sys.setattr("pycache_prefix", py.None())?;
    sys.call_method1("addaudithook", (wrap_pyfunction!(hook, py)?,))?;
    // A spare worker may have listed its import folders long ago.
    sys.getattr("path_importer_cache")?.call_method0("clear").map(drop)
}

pub fn allow_writes(runs: PathBuf) {
    PERIMETER.get().map(|perimeter| perimeter.writable.set(resolve(&runs)));
}

#[pyfunction]
fn hook(event: &str, arguments: &Bound<'_, PyTuple>) -> PyResult<()> {
    let path = |index, folder| path_argument(arguments, index, folder);
    let entry = |index, folder| path(index, folder).map(|path| resolve_parent(&path));
    let content = |index, folder| path(index, folder).map(|path| resolve(&path));
    match event {
        "open" | "os.mkdir"
            if path(0, None).is_some_and(|path| is_project_bytecode(arguments.py(), &path)) =>
        {
            Err(PyPermissionError::new_err("digline-mcp loads project code from source"))
        }
        "open" => {
            let flags = arguments.get_item(2)?.extract::<i64>().unwrap_or(0);
            path(0, None).map_or(Ok(()), |path| open(path, OFlags::from_bits_retain(flags as _)))
        }

        "os.mkdir" => guard(entry(0, Some(2))),
        "os.remove" | "os.rmdir" | "shutil.rmtree" => guard_removal(entry(0, Some(1))),
        "os.rename" => guard_removal(entry(0, Some(2))).and(guard_removal(entry(1, Some(3)))),
        "os.link" => guard(content(0, Some(2))).and(guard(entry(1, Some(3)))),
        "os.symlink" => guard(entry(1, Some(2))),
        "os.truncate" => guard(content(0, None)),
        "os.chmod" => guard(content(0, Some(2))),
        "os.chown" | "os.utime" => guard(content(0, Some(3))),
        _ => {
            match event {
                "os.listdir" | "os.scandir" => path(0, None).into_iter().for_each(watch_folder),
                // Native modules are opened by the dynamic loader, which raises no `open`.
                "import" => path(1, None).into_iter().for_each(watch),
                "socket.connect" | "socket.sendto" | "sqlite3.connect" | "subprocess.Popen"
                | "os.system" | "os.posix_spawn" | "os.fork" | "os.forkpty" | "os.exec" => {
                    record().reached_out = true;
                }
                _ => {}
            }
            Ok(())
        }
    }
}

/// The absolute path in an event's argument, given the argument that holds its `dir_fd`.
fn path_argument(
    arguments: &Bound<'_, PyTuple>,
    at: usize,
    folder: Option<usize>,
) -> Option<PathBuf> {
    let value = arguments.get_item(at).ok().filter(|value| !value.is_none())?;
    let path: PathBuf = match value.cast::<PyBytes>() {
        Ok(bytes) => OsStr::from_bytes(bytes.as_bytes()).into(),
        Err(_) => value.extract().ok()?,
    };
    let descriptor = folder.and_then(|at| arguments.get_item(at).ok()?.extract::<u32>().ok());
    match descriptor {
        Some(descriptor) => {
            Some(Path::new("/proc/self/fd").join(descriptor.to_string()).join(path))
        }
        None => std::path::absolute(path).ok(),
    }
}

fn open(path: PathBuf, flags: OFlags) -> PyResult<()> {
    if flags.intersects(OFlags::WRONLY | OFlags::RDWR | OFlags::CREATE | OFlags::TRUNC) {
        let resolved = resolve(&path);
        guard(Some(resolved.clone()))?;
        let mut record = record();
        if !record.closed {
            record.written.insert(resolved);
        }
    }
    if !flags.intersects(OFlags::WRONLY | OFlags::TRUNC) {
        watch(path);
    }
    Ok(())
}

/// Python trusts bytecode whose source has the same size and time. When it cannot open the
/// bytecode, it compiles the source.
fn is_project_bytecode(py: Python<'_>, path: &Path) -> bool {
    let caller = || {
        text(
            &py.import("sys")?
                .call_method0("_getframe")?
                .getattr("f_code")?
                .getattr("co_filename")?,
        )
    };
    path.iter().rev().take(2).any(|part| part == "__pycache__")
        && environment::within(path).is_none()
        && caller().is_ok_and(|file| file.contains("importlib"))
}

fn guard(path: Option<PathBuf>) -> PyResult<()> {
    let (Some(path), Some(perimeter)) = (path, PERIMETER.get()) else { return Ok(()) };
    let writable = perimeter.writable.get().is_some_and(|runs| path.starts_with(runs));
    if !writable && perimeter.store.iter().any(|store| path.starts_with(store)) {
        return Err(PyPermissionError::new_err(STORE_REFUSAL));
    }
    Ok(())
}

/// Moving or removing a folder above the store takes the store with it.
fn guard_removal(path: Option<PathBuf>) -> PyResult<()> {
    let above = |store: &&PathBuf| path.as_ref().is_some_and(|path| store.starts_with(path));
    let store = PERIMETER.get().and_then(|perimeter| perimeter.store.iter().find(above));
    guard(store.cloned().or(path))
}

/// Follows links as far as they lead, even to a file that does not exist yet.
pub fn resolve(path: &Path) -> PathBuf {
    const MOST_LINKS: usize = 40;
    let mut path = resolve_parent(path);
    for _ in 0..MOST_LINKS {
        let Ok(target) = fs::read_link(&path) else { break };
        path = resolve_parent(&path.with_file_name(target));
    }
    path
}

fn resolve_parent(path: &Path) -> PathBuf {
    match (path.parent(), path.file_name()) {
        (Some(parent), Some(name)) => {
            parent.canonicalize().unwrap_or_else(|_| resolve_parent(parent)).join(name)
        }
        _ => path.canonicalize().unwrap_or_else(|_| path.to_path_buf()),
    }
}

fn is_watchable(path: &Path, record: &mut Record) -> bool {
    // The protocol cannot carry such a path, so the load is simply not kept.
    record.reached_out |= path.to_str().is_none();
    !record.closed
        && path.to_str().is_some()
        && environment::within(path).is_none()
        && !["/proc", "/sys", "/dev/null", "/dev/urandom"].iter().any(|live| path.starts_with(live))
}

/// Stamps a file before it is read, so that an edit made just after the read shows.
pub fn watch(path: PathBuf) {
    if path.is_dir() {
        return;
    }
    let mut record = record();
    if is_watchable(&path, &mut record) {
        record.last_read = Some(path.clone());
        record.files.entry(path.clone()).or_insert_with_key(|path| Seen::now(path.clone()));
        drop(record);
        path.parent().map(Path::to_path_buf).into_iter().for_each(watch_folder);
    }
}

fn watch_folder(path: PathBuf) {
    let mut record = record();
    if is_watchable(&path, &mut record) {
        record.folders.entry(path).or_insert_with_key(|path| Seen::now(path.clone()));
    }
}

pub fn last_read() -> Option<PathBuf> {
    record().last_read.clone()
}

pub fn files_read() -> Vec<PathBuf> {
    record().files.keys().cloned().collect()
}

/// A file's name in answers: resolved, and relative to the root.
pub fn name_of(path: &Path) -> String {
    let path = resolve(path);
    let relative =
        PERIMETER.get().and_then(|perimeter| pathdiff::diff_paths(&path, &perimeter.root));
    relative.unwrap_or(path).to_string_lossy().into_owned()
}

/// Ends the recording. The guard stays.
pub fn stop_watching() {
    record().closed = true;
}

pub fn take_watched(digests: BTreeMap<String, String>) -> Watched {
    stop_watching();
    let record = record();
    let file = |seen: &Seen| WatchedFile {
        name: name_of(&seen.path),
        generated: record.written.contains(&resolve(&seen.path)),
        seen: seen.clone(),
    };
    Watched {
        files: record.files.values().map(file).collect(),
        folders: record.folders.values().cloned().collect(),
        digests,
        reached_out: record.reached_out,
    }
}
