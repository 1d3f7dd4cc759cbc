//! The commit that a run records. git runs in the worker, behind the wall, because a repository's
//! configuration can make it run code.

use std::path::Path;
use std::process::{Command, Output};
use std::thread::{self, JoinHandle};

use digline_protocol::Load;

/// Asks git while the suite loads.
pub fn inspect(request: &Load) -> JoinHandle<Option<String>> {
    let Load { root, writable, .. } = request.clone();
    thread::spawn(move || {
        let head = git(&root, &["rev-parse", "HEAD"]).filter(|head| head.status.success())?;
        let runs = writable.as_deref().and_then(Path::to_str);
        let ignored =
            runs.and_then(|runs| git(&root, &["check-ignore", "-q", &format!("{runs}/run")]));
        if ignored.is_some_and(|check| check.status.code() == Some(1)) {
            eprintln!(
                "digline-mcp: stored runs hold payload and git does not ignore them. \
                 Add `*/runs/` to .digline/.gitignore."
            );
        }
        // A first run makes these two files itself, before the worker starts.
        let own_files = [":!.digline/.gitignore", ":!.digline/.gitattributes"];
        let status = git(&root, &["status", "--porcelain", "--", ":/", own_files[0], own_files[1]]);
        let dirty = status.is_some_and(|status| !status.stdout.is_empty());
        let commit = String::from_utf8_lossy(&head.stdout);
        Some(format!("{}{}", commit.trim(), if dirty { "-dirty" } else { "" }))
    })
}

fn git(root: &Path, arguments: &[&str]) -> Option<Output> {
    Command::new("git").arg("--no-optional-locks").args(arguments).current_dir(root).output().ok()
}
