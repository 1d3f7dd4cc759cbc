//! Worker processes: starting and ending them, the wall around them, and the tamper check.

pub mod failure;
mod pool;
mod process;
mod tamper;
mod wall;

pub use pool::{Preload, Workers};
pub use process::{GRACE, Lost, Stopper, Worker};
pub use tamper::{CommittedFiles, Tampering};
