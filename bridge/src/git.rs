//! The commit that a run records. git runs in the worker, behind the wall, because a repository's
//! configuration can make it run code.

use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::thread::{self, JoinHandle};

/// Asks git while the suite loads.
pub fn commit(root: PathBuf) -> JoinHandle<Option<String>> {
    thread::spawn(move || {
        let head = git(&root, &["rev-parse", "HEAD"]).filter(|head| head.status.success())?;
        // A first run makes these two files itself.
        let own_files = [":!.digline/.gitignore", ":!.digline/.gitattributes"];
        let status = git(&root, &["status", "--porcelain", "--", ":/", own_files[0], own_files[1]]);
        let dirty = status.is_some_and(|status| !status.stdout.is_empty());
        let commit = String::from_utf8_lossy(&head.stdout);
        Some(format!("{}{}", commit.trim(), if dirty { "-dirty" } else { "" }))
    })
}

pub fn warn_unless_ignored(root: PathBuf, runs: PathBuf) -> JoinHandle<()> {
    thread::spawn(move || {
        let checked = git(&root, &["check-ignore", "-q", &runs.join("run").to_string_lossy()]);
        if checked.is_some_and(|checked| checked.status.code() == Some(1)) {
            eprintln!(
                "digline-mcp: git does not ignore stored runs, which hold payload. Add `*/runs/` to .digline/.gitignore."
            );
        }
    })
}

fn git(root: &Path, arguments: &[&str]) -> Option<Output> {
    Command::new("git").arg("--no-optional-locks").args(arguments).current_dir(root).output().ok()
}
