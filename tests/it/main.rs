//! Every test drives the real binary, on real Python and real digline.

#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used)]

mod harness;
mod parity;
mod runtime;
