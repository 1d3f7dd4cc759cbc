//! The eight tools, from arguments to an answer. MCP and `call` both come here.

mod arguments;
mod compare;
mod diff;
mod explain;
mod get_baseline;
mod get_run;
mod kept_pages;
mod lenient;
mod list_runs;
mod log;
mod repository;
mod run;
mod tool;

pub use repository::Repository;
pub use tool::Tool;
