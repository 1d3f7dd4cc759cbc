//! Reading one file of the store, whatever stands in its place.

use std::fmt;
use std::fs::OpenOptions;
use std::io::{self, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use digline_protocol::SCHEMA_VERSION;

use super::key::is_key;
use crate::words::{BYTE_ORDER_MARK, how_it_was_saved};

const LARGEST_FILE: u64 = 512 << 20;

/// Why a file gives no run.
#[derive(Clone)]
pub enum Fault {
    /// The system would not give its bytes, which may not hold next time.
    Inaccessible(String),
    Unreadable(String),
    OtherSchema(i64),
    /// It holds the run with this key, under another name.
    Misfiled(String),
    /// It is of our schema, and breaks its rules.
    Invalid(String),
}

pub fn read_text(path: &Path, store: &Path) -> Result<String, Fault> {
    let inaccessible =
        |error: io::Error| Fault::Inaccessible(format!("it cannot be read: {error}"));
    let unreadable = |why: &str| Err(Fault::Unreadable(why.into()));
    let resolved = path.canonicalize().map_err(inaccessible)?;
    if !resolved.starts_with(store.canonicalize().map_err(inaccessible)?) {
        return unreadable("it is a link that leads out of the store");
    }
    // Opening a FIFO would otherwise wait for a writer.
    let no_wait = rustix::fs::OFlags::NONBLOCK.bits() as i32;
    let file =
        OpenOptions::new().read(true).custom_flags(no_wait).open(resolved).map_err(inaccessible)?;
    let size = match file.metadata().map_err(inaccessible)? {
        meta if !meta.is_file() => return unreadable("it is not a regular file"),
        meta if meta.len() > LARGEST_FILE => {
            return unreadable("it is over 512 MiB, the most that is read");
        }
        meta => meta.len(),
    };
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(size as usize).map_err(|error| inaccessible(error.into()))?;
    file.take(size).read_to_end(&mut bytes).map_err(inaccessible)?;
    if bytes.starts_with(BYTE_ORDER_MARK.as_bytes()) {
        bytes.drain(..BYTE_ORDER_MARK.len());
    }
    String::from_utf8(bytes)
        .map_err(|error| Fault::Unreadable(how_it_was_saved(error.as_bytes()).unwrap_or_default()))
}

impl fmt::Display for Fault {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Inaccessible(why) | Self::Unreadable(why) | Self::Invalid(why) => {
                formatter.write_str(why)
            }
            Self::OtherSchema(schema) => {
                write!(
                    formatter,
                    "it is at schema {schema}, and this server reads {SCHEMA_VERSION}. {}",
                    schema_advice(*schema)
                )
            }
            Self::Misfiled(key) if is_key(key) => {
                write!(formatter, "it holds the run {key}, and must be named after it")
            }
            Self::Misfiled(_) => formatter.write_str("it holds a run with another key"),
        }
    }
}

pub fn schema_advice(schema: i64) -> &'static str {
    if schema < SCHEMA_VERSION {
        "A person can upgrade the store with `digline migrate`"
    } else {
        "A newer digline wrote it, so upgrade digline-mcp"
    }
}
