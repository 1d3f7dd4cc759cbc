//! The pinned runtime that the binary carries, unpacked into the user's cache.
//!
//! Unpacking and repairing are one operation: write each file that is not there whole, then the
//! inventory. Nothing uses a folder that has no inventory, and running workers keep their files.

use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::cache;
use super::error::RuntimeError;
use crate::system;

static ARCHIVE: &[u8] = include_bytes!(env!("RUNTIME_FILE"));

/// One line for each file: its size, a space and its path.
const INVENTORY: &str = ".inventory";

/// The unpacked runtime. Once it is there, this costs two stats.
pub fn prefix() -> Result<PathBuf, RuntimeError> {
    let prefix = location()?;
    if !(prefix.join(INVENTORY).exists() && prefix.join("bin/python3").exists()) {
        repair()?;
    }
    Ok(prefix)
}

/// Checks every file, and says whether any had to be put back.
pub fn repair() -> Result<bool, RuntimeError> {
    let prefix = location()?;
    // Checked before locking, so that a whole cache may be read-only.
    if is_whole(&prefix) {
        return Ok(false);
    }
    cache::exclusively(&prefix, || {
        if is_whole(&prefix) {
            return Ok(true);
        }
        let was_in_use = remove(&prefix.join(INVENTORY))?;
        unpack(&prefix).map(|()| true).inspect_err(|_| {
            if !was_in_use {
                // Give the space back rather than leave the disk full; lib/ is nearly all of it.
                let _ = fs::remove_dir_all(prefix.join("lib"));
            }
        })
    })
}

/// Whether a file may have been removed, which shows in its folder's time. It takes a tenth as
/// long as checking each file.
pub fn may_have_lost_files() -> bool {
    let is_untouched = || {
        let prefix = location().ok()?;
        let modified = |name: &str| fs::metadata(prefix.join(name)).ok()?.modified().ok();
        let (inventory, unpacked) =
            (fs::read_to_string(prefix.join(INVENTORY)).ok()?, modified(INVENTORY)?);
        let mut folders: Vec<&str> = inventory
            .lines()
            .filter_map(|line| Some(line.split_once(' ')?.1.rsplit_once('/')?.0))
            .collect();
        folders.dedup();
        folders
            .into_iter()
            .all(|folder| modified(folder).is_some_and(|time| time <= unpacked))
            .then_some(())
    };
    is_untouched().is_none()
}

fn location() -> Result<PathBuf, RuntimeError> {
    Ok(cache::folder()?.join(concat!("runtime-", env!("RUNTIME_ID"))))
}

fn is_whole(prefix: &Path) -> bool {
    fs::read_to_string(prefix.join(INVENTORY)).is_ok_and(|list| matches_inventory(prefix, &list))
}

fn matches_inventory(prefix: &Path, inventory: &str) -> bool {
    let is_present = |line: &str| {
        let (size, path) = line.split_once(' ').unwrap_or_default();
        size.parse().is_ok_and(|size| has_size(&prefix.join(path), size))
    };
    !inventory.is_empty() && inventory.lines().all(is_present)
}

fn has_size(path: &Path, size: u64) -> bool {
    fs::symlink_metadata(path).is_ok_and(|file| file.is_symlink() || file.len() == size)
}

fn unpack(prefix: &Path) -> io::Result<()> {
    let mut inventory = String::new();
    let mut content = Vec::new();
    for entry in tar::Archive::new(zstd::Decoder::with_buffer(ARCHIVE)?).entries()? {
        let mut entry = entry?;
        let name = entry.path()?.into_owned();
        let link = entry.link_name()?.map(|target| target.into_owned());
        let size = entry.size();
        inventory += &format!("{size} {}\n", name.display());

        let path = prefix.join(name);
        if has_size(&path, size) {
            continue;
        }
        if !remove(&path)? {
            fs::create_dir_all(path.parent().unwrap_or(prefix))?;
        }
        if let Some(target) = link {
            system::symlink(target, path)?;
        } else {
            content.clear();
            entry.read_to_end(&mut content)?;
            let mut file = system::create_with_mode(&path, entry.header().mode()?)?;
            io::Write::write_all(&mut file, &content)?;
        }
    }
    // Callers try again after a repair, so one that does not hold must be an error.
    if !matches_inventory(prefix, &inventory) {
        return Err(io::Error::other("files changed while they were being unpacked"));
    }
    cache::write_atomically(&prefix.join(INVENTORY), inventory.as_bytes())
}

/// Says whether there was a file to remove.
fn remove(file: &Path) -> io::Result<bool> {
    match fs::remove_file(file) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
        result => result.map(|()| true),
    }
}
