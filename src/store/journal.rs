//! Runs that have begun and are not stored: in flight, or interrupted. Only the header of a
//! journal is read here.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::process::{Pid, test_kill_process};
use serde::Deserialize;

use super::key::is_key;

const LONGEST_HEADER: u64 = 16 << 20;
/// Another machine's process cannot be asked, so its run counts as in flight while it writes.
const QUIET_ELSEWHERE: Duration = Duration::from_secs(300);

pub struct Journal {
    pub key: String,
    pub header: JournalHeader,
    /// Who is writing it now.
    pub writer: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct JournalHeader {
    pub created_at: String,
    /// Digests by path.
    pub artifacts: BTreeMap<String, String>,
    pid: Option<i32>,
    host: String,
}

impl Journal {
    /// Its key and its writer, while it has one.
    pub fn in_flight(&self) -> Option<(&str, &str)> {
        Some((&self.key, self.writer.as_ref()?))
    }
}

/// Newest first, without those whose run has been stored after all.
pub fn journals(folder: &Path, runs: &Path) -> Vec<Journal> {
    let mut last_legs: BTreeMap<String, (u32, PathBuf)> = BTreeMap::new();
    for path in fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()) {
        let name = path
            .file_name()
            .and_then(|name| name.to_str()?.strip_suffix(".jsonl")?.rsplit_once('.'));
        if let Some((key, Ok(leg))) = name.map(|(key, leg)| (key, leg.parse()))
            && is_key(key)
            && last_legs.get(key).is_none_or(|last| last.0 < leg)
            && path.is_file()
        {
            last_legs.insert(key.into(), (leg, path));
        }
    }
    let unstored =
        last_legs.into_iter().rev().filter(|(key, _)| !runs.join(format!("{key}.json")).exists());
    let journal = |(key, (_, path)): (String, (u32, PathBuf))| {
        let header = header(&path).unwrap_or_default();
        Journal { key, writer: writer(&header, &path), header }
    };
    unstored.map(journal).collect()
}

fn header(path: &Path) -> Option<JournalHeader> {
    let line = BufReader::new(File::open(path).ok()?.take(LONGEST_HEADER)).lines().next()?.ok()?;
    serde_json::from_str(&line).ok()
}

fn writer(header: &JournalHeader, leg: &Path) -> Option<String> {
    let pid = header.pid.filter(|pid| *pid > 0)?;
    if header.host.as_bytes() != rustix::system::uname().nodename().to_bytes() {
        let quiet = fs::metadata(leg).ok()?.modified().ok()?.elapsed().unwrap_or_default();
        return (quiet < QUIET_ELSEWHERE).then(|| format!("process {pid} of another machine"));
    }
    if test_kill_process(Pid::from_raw(pid)?) == Err(rustix::io::Errno::SRCH) {
        return None;
    }
    // An id is reused, and outlives its process until that is reaped. Linux can tell more.
    let Ok(status) = fs::read_to_string(format!("/proc/{pid}/status")) else {
        return Some(format!("process {pid}"));
    };
    let field = |name| status.lines().find_map(|line| line.strip_prefix(name)).unwrap_or("").trim();
    let open_files: Vec<PathBuf> =
        (fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten())
            .flat_map(|descriptor| fs::read_link(descriptor.path()))
            .collect();
    let may_hold_leg =
        open_files.is_empty() || open_files.iter().any(|file| file.file_name() == leg.file_name());
    (may_hold_leg && !field("State:").starts_with('Z'))
        .then(|| format!("process {pid}, started by process {}", field("PPid:")))
}
