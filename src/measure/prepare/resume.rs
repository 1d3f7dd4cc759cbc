//! Going on from an earlier run, and offering to.

use digline_protocol::{Job, Plan, Resume};

use super::{Planned, Preparation};
use crate::measure::active::ActiveRun;
use crate::measure::forecast::with_forecast;
use crate::measure::request::Work;
use crate::measure::step::Interrupted;
use crate::refusal::{Refusal, Result, refusal};
use crate::store::Journal;
use crate::suite::Intent;
use crate::suite::changes::Modified;
use crate::words::{count, some_of};

const INSTEAD: &str = "Call run with resume=false for a new one.";

/// What is left of an interrupted run.
pub struct Rest {
    pub interrupted: Interrupted,
    key: String,
    plan: Plan,
}

impl Rest {
    fn sentence(&self) -> String {
        format!(
            "run {} was interrupted with {} kept. To finish it, call with resume=true and acknowledge_calls={}.",
            self.key,
            count(self.plan.reused, "case"),
            self.plan.target_calls()
        )
    }

    fn with_fields(&self, refusal: Refusal) -> Refusal {
        refusal
            .with("resumable_key", self.key.as_str())
            .with("remaining_calls", self.plan.target_calls())
    }

    pub fn added_to(&self, probe: Refusal) -> Refusal {
        self.with_fields(probe.adding(&format!("Or: the {}", self.sentence())))
    }
}

impl Preparation<'_> {
    /// The newest run that has cases left to pay for: stored with errors, or interrupted.
    pub(super) fn plan_resumption(&mut self) -> Result<Planned> {
        let store = self.reader.store.clone();
        let (journal, listing) = (store.journals().into_iter().next(), store.listing()?);
        let newest = listing
            .keyed
            .last()
            .filter(|key| journal.as_ref().is_none_or(|journal| journal.key < **key));
        let stored = newest.and_then(|key| store.run(key).ok());
        match (
            stored.filter(|run| run.unjudged_cases() > 0 && run.header.rejudged_from.is_none()),
            journal,
        ) {
            (Some(run), _) => {
                let modified = self.reader.changes().since_run(&run.header);
                self.go_on_from(&run.header.key, &modified, Job::Complete)
            }
            (None, Some(journal)) => self.plan_rest(&journal),
            (None, None) => Err(refusal!(
                "this suite has no interrupted run to resume, and its newest run has no errored case. Call run without resume."
            )),
        }
    }

    fn plan_rest(&mut self, journal: &Journal) -> Result<Planned> {
        let modified = self.reader.changes().since_journal(journal);
        self.go_on_from(&journal.key, &modified, Job::Resume)
    }

    /// Going on must still measure one version of the code.
    fn go_on_from(
        &mut self,
        key: &str,
        modified: &Modified,
        job: fn(Resume) -> Job,
    ) -> Result<Planned> {
        let subject = format!("the run {key} cannot be resumed");
        if !modified.is_empty() {
            return Err(refusal!(
                "{subject}: these were modified after it began: {}. {INSTEAD}",
                some_of(modified)
            ));
        }
        let record = self.reader.store.record(key);
        let resume = Resume {
            key: key.into(),
            is_verified: record.is_some(),
            retries_only_raised: record.is_some_and(|record| record.header.completes_a_run),
        };
        self.ask_worker(job(resume), &subject).map_err(|refusal| refusal.adding(INSTEAD))
    }

    /// What is left of an interrupted run, where that could change the step.
    pub(super) fn rest_to_offer(
        &mut self,
        last: Option<&ActiveRun>,
        states_plan: bool,
    ) -> Option<Rest> {
        let store = &self.reader.store;
        let journal =
            (self.request.work == Work::Whole).then(|| store.journals().into_iter().next())??;
        let interrupted = if last.is_some_and(|run| run.state().key.as_ref() == Some(&journal.key))
        {
            Interrupted::OnThisServer
        } else if !states_plan && store.listing().ok()?.keyed.last() < Some(&journal.key) {
            Interrupted::Elsewhere
        } else {
            return None;
        };
        self.intent = Intent::Run;
        let plan = self.plan_rest(&journal).ok()?.plan;
        Some(Rest { interrupted, key: journal.key, plan })
    }

    pub(super) fn both_ways(&self, rest: &Rest, whole: &Plan) -> Refusal {
        let all = whole.target_calls();
        let refusal = refusal!(
            "the {} To pay for a new run instead, call with resume=false and acknowledge_calls={all}.",
            rest.sentence()
        );
        let refusal = rest
            .with_fields(refusal.with("target_calls", all).with("judge_calls", whole.judge_calls));
        with_forecast(refusal, &self.reader, whole, self.means.limits.jobs)
    }
}
