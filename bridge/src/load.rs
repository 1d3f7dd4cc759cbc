//! Loads a suite with digline's loader, and works out what running it would take.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use digline_protocol::{Disclosure, Facts, Failure, Load, Plan, Purpose};
use pyo3::prelude::*;

use crate::failure::Stop;
use crate::{audit, call, precheck, text, texts};

pub struct Loaded<'py> {
    pub suite: Bound<'py, PyAny>,
    /// digline's own record of the load.
    pub form: Bound<'py, PyAny>,
    spec: String,
}

/// What digline's driver needs beside the suite.
pub struct Launch<'py> {
    pub target: Bound<'py, PyAny>,
    pub artifacts: Bound<'py, PyAny>,
    pub pinned: Bound<'py, PyAny>,
    pub store: Bound<'py, PyAny>,
    pub prepared: Bound<'py, PyAny>,
}

pub fn suite<'py>(py: Python<'py>, request: &Load) -> Result<Loaded<'py>, Stop> {
    if request.file.extension().is_some_and(|extension| extension == "py") {
        precheck::check(py, &request.file, request.attribute.as_deref())?;
    }
    let mut spec = request.file.to_string_lossy().into_owned();
    spec.extend(request.attribute.iter().map(|attribute| format!(":{attribute}")));
    let load_suite = py.import("digline.host")?.getattr("load_suite")?;
    let (suite, form) = call!(load_suite, (&spec,), root = &request.root)?.extract()?;
    Ok(Loaded { suite, form, spec })
}

impl<'py> Loaded<'py> {
    /// The launch is there only for a load that is to be measured or resumed.
    pub fn describe(
        &self,
        request: &Load,
        now: &Bound<'py, PyAny>,
        commit: Option<String>,
    ) -> PyResult<(Facts, Option<Launch<'py>>)> {
        let suite = &self.suite;
        let mut digests = BTreeMap::new();
        let (plan, launch) = match self.plan(request, now, commit, &mut digests) {
            Ok((plan, launch)) => (Ok(plan), launch),
            Err(stop) => (Err(stop.into_failure(suite.py())), None),
        };
        let declared = suite.call_method0("declared")?;
        let mut counting: HashSet<String> = texts(&declared.getattr("subject")?)?;
        if counting.is_empty() {
            counting = texts(&declared.getattr("watching")?)?;
        }
        let disclosure = suite.getattr("disclosure")?;
        let facts = Facts {
            tenant: text(&suite.getattr("tenant")?)?,
            environment: text(&suite.getattr("environment")?)?,
            name: text(&suite.getattr("name")?)?,
            disclosure: Disclosure {
                run_metadata: texts(&disclosure.getattr("run_metadata")?)?,
                score_metadata: texts(&disclosure.getattr("score_metadata")?)?,
                artifacts: disclosure.getattr("artifacts")?.is_truthy()?,
            },
            counting,
            plan,
            watched: audit::take_watched(digests),
        };
        Ok((facts, launch))
    }

    fn plan(
        &self,
        request: &Load,
        now: &Bound<'py, PyAny>,
        commit: Option<String>,
        digests: &mut BTreeMap<String, String>,
    ) -> Result<(Plan, Option<Launch<'py>>), Stop> {
        let (py, suite, root) = (self.suite.py(), &self.suite, &request.root);
        let (host, run) = (py.import("digline.host")?, py.import("digline.run")?);
        let base = request.file.parent().unwrap_or(root);

        let own = watch_artifacts(&suite.getattr("artifacts")?, base, root);
        let target = host.call_method1("load_target", (py.None(), &self.form, &self.spec))?;
        if target.is_instance(&run.getattr("HasArtifacts")?)? {
            watch_artifacts(&target.call_method0("artifacts")?, base, root)?;
        }
        own?;
        let artifacts =
            call!(host.getattr("read_artifacts")?, (suite, &target, base), root = root)?;
        for name in artifacts.try_iter()? {
            let name = name?;
            digests.insert(text(&name)?, text(&artifacts.get_item(&name)?.getattr("sha")?)?);
        }
        let pinned = call!(
            host.getattr("read_pinned")?,
            (suite, base),
            root = root,
            artifacts = &artifacts
        )?;
        let pricing = run.call_method1("price_digest_of", (&target,))?;
        let config_hash = text(&call!(suite.getattr("config_hash")?, (), pricing = pricing)?)?;

        // `prepare` hashes every case, which a load that is only read has no use for.
        if request.purpose == Purpose::Read {
            run.call_method1("judge_config", (suite,))?;
            let calls = run.call_method1("planned_calls", (suite,))?;
            return Ok((self.count(&calls, None, config_hash)?, None));
        }
        let store = py.import("digline.store")?.call_method1("FileResultStore", (root,))?;
        let prepared = call!(
            host.getattr("prepare")?,
            (suite, &target),
            now = now,
            git_commit = commit,
            artifacts = &artifacts,
            pinned = &pinned,
            resume = match &request.purpose {
                Purpose::Resume(key) => Some(self.journal(&store, key)?),
                _ => None,
            },
        )?;
        let plan =
            self.count(&prepared.getattr("plan")?, Some(prepared.getattr("done")?), config_hash)?;
        Ok((plan, Some(Launch { target, artifacts, pinned, store, prepared })))
    }

    fn journal(&self, store: &Bound<'py, PyAny>, key: &str) -> Result<Bound<'py, PyAny>, Stop> {
        audit::stop_watching();
        let address = (self.suite.getattr("tenant")?, self.suite.getattr("name")?);
        for pending in store.call_method1("pending", address)?.try_iter()? {
            let pending = pending?;
            if pending.getattr("key")?.eq(key)? {
                return Ok(pending);
            }
        }
        Err(Stop::Known(Failure::Rejected { masked: "its journal is gone".into(), at: None }))
    }

    fn count(
        &self,
        calls: &Bound<'py, PyAny>,
        done: Option<Bound<'py, PyAny>>,
        config_hash: String,
    ) -> PyResult<Plan> {
        let (suite, run) = (&self.suite, self.suite.py().import("digline.run")?);
        let number = |name| calls.getattr(name)?.extract::<u64>();
        let (cases, samples, calibration_cases) =
            (number("cases")?, number("samples")?, number("calibration")?);
        let checks = suite.getattr("assertions")?;
        let per_answer =
            checks.try_iter()?.map(|check| judgements(&check?)).sum::<PyResult<u64>>()?;
        let mut judge_calls = cases * samples * per_answer;
        for case in suite.getattr("cases")?.try_iter()?.take_while(|_| calibration_cases > 0) {
            let case = case?;
            let calibration = case.getattr("calibration")?;
            let reused =
                done.as_ref().map_or(Ok(false), |done| done.contains(case.getattr("id")?))?;
            if !calibration.is_none() && case.getattr("suspended")?.is_none() && !reused {
                judge_calls +=
                    samples * judgements(&suite.call_method1("calibrated", (calibration,))?)?;
            }
        }
        let blind = run.call_method1("blind_tolerances", (suite,))?.try_iter()?;
        Ok(Plan {
            config_hash,
            cases,
            samples,
            calibration_cases,
            reused: number("reused")?,
            retried: number("retried")?,
            judge_calls,
            repeats: calls.getattr("repeats")?.extract()?,
            blind_checks: blind
                .map(|check| text(&check?.getattr("name")?))
                .collect::<PyResult<_>>()?,
            kindless_checks: texts(&run.call_method1("undeclared_kinds", (suite,))?)?,
        })
    }
}

/// How many times a check asks a judge about one answer.
fn judgements(check: &Bound<'_, PyAny>) -> PyResult<u64> {
    let core = check.py().import("digline.core")?;
    if check.is_instance(&core.getattr("Repeated")?)? {
        let repeats: u64 = check.getattr("samples")?.extract()?;
        return Ok(repeats * judgements(&check.getattr("inner")?)?);
    }
    Ok(core.call_method1("judged", (check,))?.is_truthy()?.into())
}

/// Watches every declared file inside the root, and names the first that a run could not record.
fn watch_artifacts(declared: &Bound<'_, PyAny>, base: &Path, root: &Path) -> Result<(), Stop> {
    let mut fault = None;
    for entry in declared.try_iter()? {
        let path = base.join(entry?.extract::<PathBuf>()?);
        if !audit::resolve(&path).starts_with(root) {
            fault.get_or_insert(Failure::DeclaredFileOutside(audit::name_of(&path)));
            continue;
        }
        if !path.is_file() {
            fault.get_or_insert(Failure::DeclaredFileMissing(audit::name_of(&path)));
        }
        audit::watch(path);
    }
    fault.map_or(Ok(()), |fault| Err(Stop::Known(fault)))
}
