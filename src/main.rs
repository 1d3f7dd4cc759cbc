//! An MCP server through which a coding agent reads and measures digline results.
//!
//! Imports point down this list, never up: `mcp`, `tools`, `answer`, `analysis`, `store`, `suite`,
//! `runtime`.

mod analysis;
mod answer;
mod call;
mod cli;
mod doctor;
mod mcp;
mod refusal;
mod runtime;
mod store;
mod suite;
mod tools;
mod words;

use std::process;

use clap::Parser;

use cli::{Cli, Command};

fn main() -> std::io::Result<()> {
    let cli = Cli::try_parse().unwrap_or_else(|error| {
        let _ = error.print();
        // clap's own code for a usage error, 2, is a verdict here.
        process::exit(if error.use_stderr() { call::REFUSED.into() } else { 0 })
    });
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let exit_code = runtime.block_on(run(&cli)).unwrap_or_else(|refusal| {
        eprintln!("{}", refusal.message);
        call::REFUSED
    });
    // A worker gets a moment to clean up after its run. Any that is left ends when its socket closes.
    runtime.shutdown_timeout(suite::GRACE);
    process::exit(exit_code.into())
}

async fn run(cli: &Cli) -> refusal::Result<u8> {
    match &cli.command {
        None => tokio::select! {
            served = mcp::serve(cli.repository(), cli.max_response_bytes) => served?,
            // Asked for by name, since a server may inherit a disposition that ignores it.
            Ok(()) = tokio::signal::ctrl_c() => process::exit(call::INTERRUPTED.into()),
        },
        Some(Command::Call { tool, arguments }) => {
            return Ok(call::call(cli, *tool, arguments).await);
        }
        Some(Command::Doctor { suite }) => return Ok(doctor::doctor(cli, suite.as_deref()).await),
        Some(Command::Runtime) => println!("{}", runtime::pinned_bin()?.display()),
    }
    Ok(0)
}
