//! Whether and how to spend: the gate, the next step, active runs, trials and the forecast.

mod active;
mod follow;
mod forecast;
mod gate;
mod measurer;
mod prepare;
mod recorder;
mod request;
mod runs;
mod slow_calls;
mod step;
mod trial;

pub use active::{ActiveRun, Ending, Receipt};
pub use gate::{plan_sentence, unset_parameters_note};
pub use measurer::{Measurer, RunStatus};
pub use request::{Only, RunRequest, Selection, Work};
pub use runs::SpendingLimits;
