//! A comparison or a difference in a few sentences. Each fact is also a field of its answer.

use std::collections::BTreeSet;

use crate::analysis::compare::Comparison;
use crate::analysis::diff::Counts;
use crate::analysis::settings::{Change, SettingChange};
use crate::analysis::standing::Standing;
use crate::store::{Placed, Scalar};
use crate::words::{count, some_of};

#[derive(Default)]
struct Sentences(Vec<String>);

impl Sentences {
    fn when(&mut self, holds: bool, sentence: &str) {
        self.0.extend(holds.then(|| sentence.into()));
    }

    /// `3 checks moved within noise.`, unless there are none.
    fn counted(&mut self, number: usize, noun: &str, fact: &str) {
        self.when(number > 0, &format!("{} {fact}.", count(number, noun)));
    }

    fn checks(&mut self, checks: &[Placed<'_>], fact: &str) {
        let names = checks
            .iter()
            .map(|placed| format!("{} · {}", placed.case_id(), placed.verdict.check.name));
        self.counted(checks.len(), "check", &format!("{fact}: {}", some_of(names)));
    }

    /// What puts a run's scores themselves in doubt.
    fn doubts(&mut self, standing: &Standing<'_>) {
        self.checks(&standing.unreconciled, "left a gap between what was asked and what came back");
        let scores = standing.scale_lost.iter().map(|(case, band, score)| {
            format!("{} scored {score}, outside {} to {}", case.id, band.low, band.high)
        });
        self.counted(
            standing.scale_lost.len(),
            "calibration case",
            &format!("showed that the judge's scale has moved: {}", some_of(scores)),
        );
        self.when(
            standing.nothing_judged,
            "No case that the suite declares was judged, so this run shows nothing.",
        );
    }

    fn coverage(&mut self, standing: &Standing<'_>) {
        self.counted(
            standing.on_the_line,
            "check",
            "had samples that touch or cross the threshold",
        );
        self.checks(&standing.misnamed, "answered under another check's name");
        self.counted(
            standing.unjudged,
            "case",
            "could not be judged, which is an error and not a failure",
        );
        self.counted(standing.suspended, "case", "stayed suspended");
    }

    fn files(&mut self, comparison: &Comparison<'_>) {
        let Comparison { artifacts, pins, .. } = comparison;
        let changed: Vec<&str> = artifacts
            .iter()
            .filter(|file| file.change.is_known_change())
            .map(|file| file.path)
            .collect();
        self.counted(changed.len(), "file", &format!("under test changed: {}", some_of(&changed)));
        let withheld = artifacts.iter().filter(|file| file.change == Change::Unknown).count();
        self.counted(withheld, "withheld file", "under test could not be compared");
        self.when(
            !artifacts.is_empty() && changed.len() + withheld == 0,
            "The files under test are the baseline's.",
        );
        self.counted(pins.drifted, "pinned file", "changed, which a person must accept");
        self.counted(pins.unchecked, "pinned file", "could not be checked");
        self.counted(pins.unreferenced, "pinned file", "had no counterpart in the baseline");
        self.counted(pins.withdrawn, "file", "that the baseline pinned lost the pin");
        self.when(pins.lost, "One pinned file went and another came, so the pin guards nothing.");
        match &comparison.run.modules_unchecked {
            Some(modules) => self.counted(
                modules.len(),
                "module",
                "beside the suite came from elsewhere, and may not match the source",
            ),
            None => self
                .when(true, "The run does not record whether its modules came from their source."),
        }
    }

    fn system(&mut self, comparison: &Comparison<'_>) {
        let target = &comparison.target;
        self.when(
            comparison.run.about.rejudged_from.is_some(),
            "The run judged recorded answers again, and did not call the target.",
        );
        match (
            changes(target),
            target.iter().filter(|setting| setting.change == Change::Unknown).count(),
        ) {
            (Some(changes), _) => {
                self.when(true, &format!("The target's configuration changed: {changes}."))
            }
            (None, 0) => {
                self.when(!target.is_empty(), "The target's configuration is the baseline's.")
            }
            (None, unknown) => self.counted(
                unknown,
                "setting",
                "of the target, withheld or not recorded, could not be compared",
            ),
        }
        self.0.extend(comparison.echoed_model().map(|model| {
            format!(
                "The provider only repeated the name {model}, so which model answered is unknown."
            )
        }));
        let canaries: BTreeSet<&str> = comparison
            .deltas
            .iter()
            .filter(|delta| delta.is_moved_canary())
            .map(|delta| delta.named.case_id())
            .collect();
        self.counted(
            canaries.len(),
            "canary case",
            &format!("moved, so the model may have changed: {}", some_of(&canaries)),
        );
        self.0.extend(
            changes(&comparison.judge).map(|changes| {
                format!("The judge changed, so scores compare less well: {changes}.")
            }),
        );
    }
}

fn changes(settings: &[SettingChange<'_>]) -> Option<String> {
    let value = |value: &Option<Scalar>| value.as_ref().map_or("none".into(), Scalar::to_string);
    let changed = settings.iter().filter(|setting| setting.change.is_known_change());
    Some(some_of(changed.map(|setting| {
        format!("{} {} → {}", setting.field, value(&setting.before), value(&setting.after))
    })))
    .filter(|changes| !changes.is_empty())
}

pub fn of_comparison(comparison: &Comparison<'_>, modified: &BTreeSet<&str>) -> String {
    let mut said = Sentences::default();
    let stale = format!(
        "changed after this run began, so it may not describe today's code; run again ({})",
        some_of(modified)
    );
    said.counted(modified.len(), "file", &stale);
    said.doubts(&comparison.standing);
    said.checks(&comparison.baseline_unreconciled, "of the baseline left a gap in its record");
    said.when(!comparison.is_worse(), "No check is worse than in the baseline.");
    said.counted(comparison.counts.regressed, "check", "regressed against the baseline");
    said.counted(comparison.counts.improved, "check", "improved");
    said.counted(
        comparison.count(|delta| delta.denominator_moved),
        "aggregate",
        "covered another number of cases, and cannot be compared",
    );
    said.counted(comparison.count(|delta| delta.within_noise), "check", "moved within noise");
    said.coverage(&comparison.standing);
    said.counted(
        comparison.dropped_cases,
        "case",
        &format!("of the baseline's {} dropped out of the run", comparison.baseline.cases.len()),
    );
    said.when(
        comparison.config_changed(),
        "The suite's rules changed since the baseline; see suite_deltas.",
    );
    said.when(!comparison.config_changed(), "Checks and thresholds are the baseline's.");
    said.files(comparison);
    said.system(comparison);
    said.0.join(" ")
}

pub fn of_run_alone(standing: &Standing<'_>) -> String {
    let mut said = Sentences::default();
    said.doubts(standing);
    said.when(true, "There is no baseline yet, so this run is neither better nor worse.");
    said.coverage(standing);
    said.0.join(" ")
}

pub fn of_difference(counts: &Counts, [left, right]: &[String; 2]) -> String {
    let mut said = Sentences(vec![format!(
        "Of {}, {} differ.",
        count(counts.total, "check"),
        counts.differing
    )]);
    for (label, wins, clear) in [
        (left, counts.favours_left, counts.left_exceeds),
        (right, counts.favours_right, counts.right_exceeds),
    ] {
        let beyond = if counts.interval_pairs > 0 {
            format!(", {clear} of them beyond both runs' samples")
        } else {
            String::new()
        };
        said.counted(wins, "check", &format!("favoured {label}{beyond}"));
    }
    said.counted(
        counts.interval_pairs - counts.left_exceeds - counts.right_exceeds,
        "difference",
        "had overlapping samples, and may be noise",
    );
    said.counted(counts.only_left + counts.only_right, "check", "ran on one side only");
    said.counted(counts.errored, "check", "errored on either side");
    said.counted(counts.within_tolerance, "check", "stayed within tolerance");
    said.0.join(" ")
}
