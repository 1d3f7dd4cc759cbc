//! What both halves of the build need.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, io};

use anyhow::{Context, Result, ensure};
use sha2::{Digest, Sha256};

/// A folder that every profile and `OUT_DIR` shares, so that slow steps are paid for once.
pub fn build_cache() -> Result<PathBuf> {
    // OUT_DIR is <target>/[<triple>/]<profile>/build/...
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let triple = env::var("TARGET")?;
    let target = out
        .ancestors()
        .skip_while(|folder| !folder.ends_with("build"))
        .skip(2)
        .find(|folder| !folder.ends_with(&triple));
    Ok(target.unwrap_or(&out).join("embedded"))
}

/// Keeps other builds out of `folder` until the returned file is dropped.
pub fn lock_folder(folder: &Path) -> Result<File> {
    fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
    let lock = File::create(folder.join("lock"))?;
    lock.lock()?;
    Ok(lock)
}

pub fn sha256(bytes: &[u8]) -> String {
    let digest = Sha256::digest(bytes);
    digest.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Hands a file to `include_bytes!(env!("<NAME>_FILE"))`, with `<NAME>_ID` to name its content.
pub fn export(name: &str, file: &Path, digest: &str) {
    println!("cargo::rustc-env={name}_FILE={}", file.display());
    println!("cargo::rustc-env={name}_ID={digest:.16}");
}

pub fn run(command: &mut Command) -> Result<()> {
    let program = command.get_program().display().to_string();
    // Cargo reads a build script's stdout as instructions.
    let status = command.stdout(io::stderr()).status();
    let status = status.with_context(|| format!("cannot start {program}"))?;
    ensure!(status.success(), "{program} failed ({status})");
    Ok(())
}
