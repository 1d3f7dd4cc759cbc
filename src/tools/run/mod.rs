//! `run`: starts a run, joins the one in flight, collects the one that has ended, or stops it.

mod args;

use std::sync::Arc;
use std::time::Instant;

pub use args::Args;
use args::Call;
use digline_protocol::Progress;
use tokio::sync::watch;

use super::arguments::Request;
use super::repository::Repository;
use crate::answer::{self, Rendered};
use crate::measure::{ActiveRun, RunStatus};
use crate::refusal::{Result, blocking};

pub async fn answer(
    repository: &Arc<Repository>,
    request: Request,
    progress: &watch::Sender<Progress>,
) -> Result<Rendered> {
    let (arrived, args): (_, Args) = (Instant::now(), request.parse()?);
    let (wait, measurer) = (args.wait(), &repository.measurer);
    let status = match args.into_call(&request)? {
        Call::Measure(wanted) => measurer.run(wanted, wait, progress).await?,
        Call::Attend { key, stop } => {
            measurer.attend(request.suite.clone(), key, stop, wait, progress).await?
        }
    };
    let ended = status.ended_run();
    let shared = Arc::clone(repository);
    let answer = blocking(move || describe(&status, &shared, request)).await;
    // Only now, since a cancel until here means that the result was not sent.
    let receipt = ended.and_then(|run| run.deliver(arrived));
    answer.map(|rendered| Rendered { receipt, ..rendered })
}

fn describe(status: &RunStatus, repository: &Repository, request: Request) -> Result<Rendered> {
    let reader_of = |run: &ActiveRun| repository.readers.of(Arc::clone(&run.suite));
    let answer = match status {
        RunStatus::Loading { key } => answer::while_loading(key),
        RunStatus::Withdrawn { key } => answer::withdrawn(key),
        RunStatus::Active(run) => answer::of_run(run, &reader_of(run)?)?,
        RunStatus::Missed(run) => return Err(answer::reminder(run, &reader_of(run)?)),
        RunStatus::Stored { key } => {
            let reader = repository.open(&request.suite)?;
            answer::of_stored_run(&reader.store.resolve(Some(key))?, &reader)
        }
    };
    let answer = answer.with_warning(repository.warning().as_deref());
    answer.render(&repository.paging(request)).map(|(rendered, _)| rendered)
}
