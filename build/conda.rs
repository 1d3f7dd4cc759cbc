//! Fetches and extracts conda packages.

use std::fs;
use std::io::{Cursor, Read};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rattler_conda_types::{Channel, ChannelConfig};
use ureq::tls::{RootCerts, TlsConfig};

use crate::runtime::Package;
use crate::support::sha256;

/// Extracts `package` into `prefix`, and its licence texts into `prefix/licenses/<name>`.
pub fn install(package: &Package, downloads: &Path, prefix: &Path) -> Result<()> {
    let mut zip = zip::ZipArchive::new(Cursor::new(fetch(package, downloads)?))?;
    let stem = Path::new(&package.file).file_stem().unwrap_or_default();
    for part in ["pkg", "info"] {
        let member = zip.by_name(&format!("{part}-{}.tar.zst", stem.display()))?;
        tar::Archive::new(zstd::Decoder::new(member)?).unpack(prefix)?;
    }
    let licenses = prefix.join("info/licenses");
    if licenses.exists() {
        fs::create_dir_all(prefix.join("licenses"))?;
        fs::rename(licenses, prefix.join("licenses").join(&package.name))?;
    }
    Ok(fs::remove_dir_all(prefix.join("info"))?)
}

fn fetch(package: &Package, downloads: &Path) -> Result<Vec<u8>> {
    let kept = downloads.join(&package.file);
    if let Ok(bytes) = fs::read(&kept)
        && sha256(&bytes) == package.sha256
    {
        return Ok(bytes);
    }
    let url = format!("{}/{}", channel_url()?.trim_end_matches('/'), package.file);
    let bytes = download(&url)
        .or_else(|_| download(&url))
        .with_context(|| format!("cannot download {url}"))?;
    let (found, locked) = (sha256(&bytes), &package.sha256);
    ensure!(found == *locked, "{url} has SHA-256 {found}, but runtime/lock.json says {locked}");
    fs::create_dir_all(kept.parent().unwrap_or(downloads))?;
    fs::write(kept, &bytes)?;
    Ok(bytes)
}

fn channel_url() -> Result<String> {
    if let Ok(mirror) = std::env::var("DIGLINE_MCP_CONDA_MIRROR") {
        return Ok(mirror);
    }
    let config = ChannelConfig::default_with_root_dir(std::env::current_dir()?);
    let channel = Channel::from_str("conda-forge", &config)?;
    Ok(channel.base_url.to_string())
}

// ring lacks post-quantum key exchange, but builds far sooner, and these files are public and hashed.
#[allow(deprecated)]
fn download(url: &str) -> Result<Vec<u8>> {
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::PlatformVerifier)
        .unversioned_rustls_crypto_provider(rustls::crypto::ring::default_provider().into());
    let agent = ureq::Agent::config_builder()
        .tls_config(tls.build())
        .timeout_global(Some(Duration::from_secs(600)))
        .build()
        .new_agent();
    let mut bytes = Vec::new();
    let body = agent.get(url).call()?.into_body();
    body.into_reader().read_to_end(&mut bytes)?;
    Ok(bytes)
}
