//! Assembles the pinned runtime from `runtime/lock.json` into one compressed archive.

use std::fs::{self, File};
use std::path::Path;
use std::process::Command;
use std::{env, io};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use crate::conda;
use crate::support::{export, lock_folder, run, sha256};

/// Everything that decides the runtime's content, and so its name in every cache.
const RECIPE: [&str; 6] = [
    "runtime/lock.json",
    "runtime/assemble.py",
    "runtime/overlay/bin/digline",
    "runtime/overlay/bin/python",
    "runtime/overlay/stdlib/sitecustomize.py",
    "build/conda.rs",
];

#[derive(Deserialize)]
struct Lock {
    conda: Vec<Package>,
    wheels: Vec<Package>,
}

#[derive(Deserialize)]
pub struct Package {
    pub name: String,
    system: String,
    version: String,
    pub file: String,
    pub sha256: String,
}

pub fn embed(cache: &Path) -> Result<()> {
    // All that is kept is named by its content, so checkouts can share the folder.
    println!("cargo::rerun-if-env-changed=DIGLINE_MCP_BUILD_CACHE");
    let shared = env::var_os("DIGLINE_MCP_BUILD_CACHE");
    let cache = std::path::absolute(shared.as_deref().map_or(cache, Path::new))?;
    let system = system_of(&env::var("TARGET")?);
    let mut recipe = system.clone().into_bytes();
    for file in RECIPE {
        println!("cargo::rerun-if-changed={file}");
        recipe.extend(fs::read(file)?);
    }
    let digest = sha256(&recipe);
    let folder = cache.join(format!("runtime-{digest:.16}"));
    let _lock = lock_folder(&folder)?;

    let tar = folder.join("runtime.tar");
    if !tar.exists() {
        assemble(&system, &cache.join("downloads"), &folder.join("work"), &tar)
            .context("cannot assemble the pinned runtime")?;
    }
    // Level 19 saves a fifth of the size for about a minute's work.
    let level = if env::var("PROFILE")? == "release" { 19 } else { 3 };
    let archive = folder.join(format!("runtime-{level}.tar.zst"));
    if !archive.exists() {
        compress(&tar, &archive, level)?;
    }
    // Cargo then reruns this if the cache is cleared.
    println!("cargo::rerun-if-changed={}", archive.display());
    export("RUNTIME", &archive, &digest);
    Ok(())
}

/// The lock's name for a target triple, such as `aarch64-darwin`.
fn system_of(triple: &str) -> String {
    let architecture = triple.split('-').next().unwrap_or_default();
    let os = ["linux", "darwin"].into_iter().find(|os| triple.contains(os));
    format!("{architecture}-{}", os.unwrap_or("other"))
}

fn assemble(system: &str, downloads: &Path, work: &Path, tar: &Path) -> Result<()> {
    let lock: Lock = serde_json::from_slice(&fs::read("runtime/lock.json")?)?;
    let instead = "or build with --no-default-features and bring your own Python";
    ensure!(
        lock.conda.iter().any(|package| package.system == system),
        "the lock does not cover {system}: use Linux or macOS on x86_64 or aarch64, {instead}"
    );
    ensure!(
        system == system_of(&env::var("HOST")?),
        "assembling runs the target's Python: build on {system}, {instead}"
    );
    let applies = |package: &&Package| package.system == system || package.system == "any";

    let _lock = lock_folder(downloads)?;
    if work.exists() {
        fs::remove_dir_all(work)?;
    }
    let prefix = work.join("prefix");
    for package in lock.conda.iter().filter(applies) {
        conda::install(package, downloads, &prefix)?;
    }
    let requirements = lock.wheels.iter().filter(applies).map(|wheel| {
        let (name, version, hash) = (&wheel.name, &wheel.version, &wheel.sha256);
        format!("{name}=={version} --hash=sha256:{hash}\n")
    });
    fs::write(work.join("wheels.txt"), requirements.collect::<String>())?;
    run(Command::new(prefix.join("bin/python3"))
        .args(["-I", "-B", "runtime/assemble.py"])
        .args([work.join("wheels.txt"), downloads.join("wheels")])
        .arg(work.join("runtime.tar")))?;
    fs::rename(work.join("runtime.tar"), tar)?;
    Ok(fs::remove_dir_all(work)?)
}

fn compress(tar: &Path, archive: &Path, level: i32) -> Result<()> {
    let partial = archive.with_extension("partial");
    let mut encoder = zstd::Encoder::new(File::create(&partial)?, level)?;
    encoder.multithread(env::var("NUM_JOBS")?.parse()?)?;
    encoder.include_checksum(true)?;
    io::copy(&mut File::open(tar)?, &mut encoder)?;
    // Dated before this build began, or cargo would take it for a changed input.
    encoder.finish()?.set_modified(std::time::UNIX_EPOCH)?;
    Ok(fs::rename(partial, archive)?)
}
