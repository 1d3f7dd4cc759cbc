//! Everything that stands between a call to `run` and a new run: nothing here spends.

use std::sync::Arc;
use std::time::Duration;

use digline_protocol::{Plan, Purpose};

use super::Repository;
use super::forecast::with_forecast;
use super::run::Args;
use crate::refusal::{Refusal, Result, refusal};
use crate::store::{Fault, Journal, Shelf};
use crate::suite::{Cleared, Engaged, Flight, Suite, acknowledge};
use crate::words::{count, some_of};

/// `engaged` is the worker that loaded `suite`, if that was just now. `last` is this server's
/// previous run of the suite.
pub fn clear(
    repository: &Repository,
    suite: Arc<Suite>,
    engaged: Option<Engaged>,
    last: Option<&Flight>,
    args: &Args,
) -> Result<Cleared> {
    let shelf = repository.store.shelf(&suite)?;
    let journals = shelf.journals();
    refuse_if_in_flight(&journals)?;
    if let Some(Err(Fault::OtherSchema(_))) = shelf.read_baseline() {
        shelf.baseline().map_err(|refusal| {
            refusal.adding("A new run could not be compared with it, so nothing was spent.")
        })?;
    }
    let interrupted = journals.first();
    let (purpose, plan) = match args.resume {
        Some(true) => {
            let journal = interrupted.ok_or_else(|| {
                refusal!("this suite has no interrupted run to resume. Call run without resume.")
            })?;
            (Purpose::Resume(journal.key.clone()), remainder(repository, &suite, journal)?)
        }
        _ => (Purpose::Run, suite.plan()?.clone()),
    };
    let gate = |plan: &Plan| {
        acknowledge(plan, args.acknowledge_calls.as_ref(), repository.limits.max_calls)
    };
    let paid_for = gate(&plan);

    // A client that cancels on its timeout makes the agent repeat the call, and pay twice.
    let is_ours = |journal: &&Journal| {
        last.is_some_and(|flight| flight.state().key.as_ref() == Some(&journal.key))
    };
    let is_newest = |journal: &&Journal| {
        shelf.listing().is_ok_and(|listing| listing.keyed.last() < Some(&journal.key))
    };
    let offer = interrupted.filter(|journal| {
        args.resume.is_none() && (is_ours(journal) || (paid_for.is_err() && is_newest(journal)))
    });
    let offer =
        offer.and_then(|journal| Some((journal, remainder(repository, &suite, journal).ok()?)));
    let paid_for = match offer {
        Some((journal, rest)) => Err(offer_to_resume(
            paid_for.err().filter(|_| !is_ours(&journal)),
            journal,
            &rest,
            &plan,
        )),
        None => paid_for,
    };
    let paid_for =
        paid_for.map_err(|probe| with_forecast(probe, &shelf, &plan, repository.limits.jobs))?;

    let claim = shelf.folder.claim(&paid_for)?.ok_or_else(|| held_by_another_server(&shelf))?;
    let resumed = purpose != Purpose::Run;
    if let Some(engaged) = engaged.filter(Engaged::has_current_wall) {
        return Ok(Cleared { suite, engaged, paid_for, claim, resumed });
    }
    // The count is held to the load that executes, which may differ from the one above.
    let (loaded, engaged) = repository.suites.workers.load(&suite.path, &purpose)?;
    let paid_for = match loaded.facts.tenant == suite.facts.tenant
        && loaded.facts.name == suite.facts.name
    {
        true => repository.suites.verify(&loaded).and_then(|()| gate(loaded.plan()?)),
        false => Err(refusal!(
            "{} declared another tenant or name when it was loaded again, so nothing was spent. Call again.",
            suite.path
        )),
    };
    let paid_for = paid_for.inspect_err(|_| repository.suites.forget(&suite.path))?;
    Ok(Cleared { suite: loaded, engaged, paid_for, claim, resumed })
}

fn refuse_if_in_flight(journals: &[Journal]) -> Result<()> {
    match journals.iter().find_map(Journal::in_flight) {
        Some((key, writer)) => Err(refusal!(
            "the run {key} of this suite is in flight elsewhere ({writer}), so nothing was spent here. Wait for it to end, then call compare."
        )),
        None => Ok(()),
    }
}

/// That server may still be loading, so its journal is given a moment to appear.
fn held_by_another_server(shelf: &Shelf<'_>) -> Refusal {
    let named = (0..40).find_map(|_| {
        std::thread::sleep(Duration::from_millis(50));
        refuse_if_in_flight(&shelf.journals()).err()
    });
    named.unwrap_or_else(|| refusal!("another server has just started a run of this suite, so nothing was spent here. Call list_runs shortly."))
}

/// What is left of an interrupted run, if finishing it would still measure one version of the code.
fn remainder(
    repository: &Repository,
    suite: &Suite,
    Journal { key, header, .. }: &Journal,
) -> Result<Plan> {
    const INSTEAD: &str = "Call run with resume=false for a new one.";
    let modified = suite
        .modified_since(&header.created_at, |path| header.artifacts.get(path).map(String::as_str));
    if !modified.is_empty() {
        return Err(refusal!(
            "the run {key} cannot be resumed: these were modified after it began: {}. {INSTEAD}",
            some_of(modified)
        ));
    }
    let (rest, _) = repository.suites.workers.load(&suite.path, &Purpose::Resume(key.clone()))?;
    rest.plan().cloned().map_err(|refusal| refusal.adding(INSTEAD))
}

/// Added to the probe if there is one, and otherwise a refusal with both ways on.
fn offer_to_resume(
    probe: Option<Refusal>,
    Journal { key, .. }: &Journal,
    rest: &Plan,
    whole: &Plan,
) -> Refusal {
    let (left, all) = (rest.target_calls(), whole.target_calls());
    let finish = format!(
        "run {key} was interrupted with {} kept. To finish it, call with resume=true and acknowledge_calls={left}.",
        count(rest.reused, "case")
    );
    let refusal = match probe {
        Some(probe) => probe.adding(&format!("Or: the {finish}")),
        None => refusal!("the {finish} To pay for a new run instead, call with resume=false and acknowledge_calls={all}.")
            .with("target_calls", all)
            .with("judge_calls", whole.judge_calls),
    };
    refusal.with("resumable_key", key.as_str()).with("remaining_calls", left)
}
