//! The command line's grammar, and the repository that its options describe.

use std::env;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use clap::{Parser, Subcommand};
use digline_protocol::STORE_FOLDER;

use crate::refusal::{Result, refusal};
use crate::suite::{Suites, Workers};
use crate::tools::{Limits, Repository, Tool};

/// An MCP server, over stdio, through which an agent reads and measures digline results.
/// Nothing here writes a baseline.
#[derive(Parser)]
#[command(version, disable_help_subcommand = true)]
pub struct Cli {
    /// The repository [default: the nearest folder upward that holds .digline or .git]
    #[arg(long, global = true, value_name = "DIR")]
    root: Option<PathBuf>,
    /// Refuse a suite that declares another tenant
    #[arg(long, global = true, value_name = "T")]
    tenant: Option<String>,
    /// Refuse a suite that declares another environment
    #[arg(long, global = true, value_name = "E")]
    env: Option<String>,
    /// The Python that loads suites [default: the repository's .venv if it has digline, else the pinned runtime]
    #[arg(long, global = true, value_name = "PATH")]
    python: Option<PathBuf>,
    /// Cases to run side by side; the target and the judges must be thread-safe
    #[arg(long, global = true, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..=256))]
    jobs: u16,
    /// Refuse a run that plans more calls to the target, whatever the agent says
    #[arg(long, global = true, value_name = "N")]
    max_calls: Option<u64>,
    /// Page an answer that is larger than this; 0 never pages
    #[arg(long, global = true, value_name = "N", default_value_t = 24_000)]
    pub max_response_bytes: usize,
    /// How long a suite may take to load
    #[arg(long, global = true, value_name = "SECONDS", default_value = "45", value_parser = seconds)]
    load_timeout: Duration,
    #[command(subcommand)]
    pub command: Option<Command>,
}

#[derive(Subcommand)]
pub enum Command {
    /// Call one tool and print its answer. Exits 0 fine, 1 worse, 2 could not judge, 64 refused
    Call {
        tool: Tool,
        #[arg(value_name = "NAME=VALUE", value_parser = argument)]
        arguments: Vec<(String, String)>,
    },
    /// Show what would be used, and what is wrong
    Doctor {
        /// A suite to load
        suite: Option<String>,
    },
    /// Print the folder of the pinned runtime's python and digline
    Runtime,
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let duration = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration.filter(|duration| !duration.is_zero()).ok_or("give a number of seconds above 0")
}

fn argument(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) =
        text.split_once('=').ok_or("write it as NAME=VALUE, such as suite=suite.py")?;
    Ok((name.into(), value.into()))
}

impl Cli {
    pub fn repository(&self) -> Result<Arc<Repository>> {
        let is_serving = self.command.is_none();
        let workers =
            Workers::new(self.find_root()?, self.python.clone(), self.load_timeout, is_serving);
        let limits = Limits {
            jobs: self.jobs.into(),
            max_calls: self.max_calls,
            max_response_bytes: self.max_response_bytes,
        };
        Ok(Arc::new(Repository::new(
            Suites::new(workers, self.tenant.clone(), self.env.clone()),
            limits,
        )))
    }

    fn find_root(&self) -> Result<PathBuf> {
        const FIX: &str = "Pass --root with the repository's path, in the server's configuration.";
        let start = self.root.as_deref().unwrap_or(Path::new("."));
        let start = (start
            .canonicalize()
            .ok()
            .filter(|folder| folder.is_dir() && folder.to_str().is_some()))
        .ok_or_else(|| {
            refusal!("{} is not a folder, or its path is not UTF-8. {FIX}", start.display())
        })?;
        if self.root.is_some() {
            return Ok(start);
        }
        let home = env::home_dir().and_then(|home| home.canonicalize().ok());
        let nearest = start
            .ancestors()
            .find(|folder| [STORE_FOLDER, ".git"].iter().any(|mark| folder.join(mark).exists()));
        let root =
            nearest.filter(|folder| folder.parent().is_some() && Some(*folder) != home.as_deref());
        root.map(Path::to_path_buf).ok_or_else(|| {
            refusal!(
                "this server was started in {}, which is in no repository. {FIX}",
                start.display()
            )
        })
    }
}
