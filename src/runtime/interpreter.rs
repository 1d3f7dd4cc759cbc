//! Which Python a worker runs on, and how it is started.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fmt, fs, io};

use super::{RuntimeError, pinned};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Interpreter {
    /// Absolute, with links left as they are: a venv is known by the path of its `python`.
    pub python: PathBuf,
    pub origin: Origin,
}

/// Why an interpreter was chosen, in order of preference.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Flag,
    ProjectVenv,
    Installation,
    Pinned,
}

/// The first interpreter that applies. One that applies and cannot run is an error.
pub fn choose(flag: Option<&Path>, root: &Path) -> Result<Interpreter, RuntimeError> {
    let venv = root.join(".venv");
    let (python, origin) = if let Some(python) = flag {
        (python.to_owned(), Origin::Flag)
    } else if library_with_digline(&venv).is_some() {
        (venv.join("bin/python"), Origin::ProjectVenv)
    } else if let Some(python) = installation_python() {
        (python, Origin::Installation)
    } else {
        (pinned::prefix()?.join("bin/python3"), Origin::Pinned)
    };
    match executable(&python) {
        Ok(python) => Ok(Interpreter { python, origin }),
        Err(cause) => Err(RuntimeError::Unusable { python, origin, cause }),
    }
}

impl Interpreter {
    /// The interpreter with its flags and environment, ready for `-c` and arguments.
    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.python);
        command.arg("-P");
        if self.origin == Origin::Pinned {
            // Not -I: a suite that starts `sys.executable` must get a closed Python too.
            for (name, _) in env::vars_os() {
                if name.as_encoded_bytes().starts_with(b"PYTHON") {
                    command.env_remove(name);
                }
            }
            command.env("PYTHONNOUSERSITE", "1");
        }
        command
    }
}

impl Origin {
    pub(super) fn remedy(self) -> &'static str {
        match self {
            Self::Flag => {
                "Give --python the path of a Python executable, such as .venv/bin/python."
            }
            Self::ProjectVenv => "Create the .venv again, or pass --python.",
            Self::Installation => "Install digline-mcp again, or pass --python.",
            Self::Pinned => {
                "Set XDG_CACHE_HOME to a folder where programs may run, or pass --python."
            }
        }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Flag => "named by --python",
            Self::ProjectVenv => "the repository's .venv, which has digline",
            Self::Installation => "the environment that digline-mcp is installed in",
            Self::Pinned => "the pinned runtime, since the repository has no .venv with digline",
        })
    }
}

fn executable(python: &Path) -> io::Result<PathBuf> {
    if fs::metadata(python)?.is_dir() {
        return Err(io::ErrorKind::IsADirectory.into());
    }
    // Unlike the mode bits, this also notices a file system mounted `noexec`.
    rustix::fs::access(python, rustix::fs::Access::EXEC_OK)?;
    std::path::absolute(python)
}

/// The Python of the environment whose `bin` holds this binary, if it has digline.
fn installation_python() -> Option<PathBuf> {
    let binary = env::current_exe().ok()?;
    // macOS reports the link that was started, such as the one `uv tool install` makes.
    let binary = binary.canonicalize().unwrap_or(binary);
    let bin = binary.parent()?;
    let prefix = bin.parent()?;
    let library = library_with_digline(prefix)?;
    if prefix.join("pyvenv.cfg").exists() {
        return Some(bin.join("python"));
    }
    // ~/.local can hold packages without being an environment.
    Some(bin.join(library.file_name()?)).filter(|python| python.exists())
}

/// The `lib/python3.N` under `prefix` in which digline is installed.
fn library_with_digline(prefix: &Path) -> Option<PathBuf> {
    let has_digline = |library: &PathBuf| {
        let packages = library.join("site-packages");
        // An editable installation leaves only its metadata here.
        packages.join("digline").is_dir() || entries_named(&packages, "digline-").next().is_some()
    };
    entries_named(&prefix.join("lib"), "python3").find(has_digline)
}

fn entries_named(folder: &Path, start: &str) -> impl Iterator<Item = PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries
        .filter(move |entry| entry.file_name().to_string_lossy().starts_with(start))
        .map(|entry| entry.path())
}
