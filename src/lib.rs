//! The server behind the `digline-mcp` binary.

pub mod runtime;
