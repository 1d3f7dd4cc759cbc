//! `digline-mcp doctor`: what would be used, and what is wrong.

use std::io::{self, Write};

use digline_protocol::{OUTPUT_VERSION, Purpose, SCHEMA_VERSION, STORE_FOLDER};

use crate::answer;
use crate::cli::Cli;
use crate::refusal::{Result, refusal};
use crate::runtime::{self, Origin};
use crate::suite::{likely_suites, plan_sentence};
use crate::tools::Repository;

fn say(label: &str, text: &str) {
    let _ = writeln!(io::stdout(), "{label}: {}", answer::plain(text, 0));
}

pub async fn doctor(cli: &Cli, suite: Option<&str>) -> u8 {
    let problems = match cli.repository() {
        Ok(repository) => {
            let root = repository.suites.root();
            say("root", &root.display().to_string());
            let python = interpreter(&repository);
            let suites = likely_suites(root);
            say("suites", &if suites.is_empty() { "none found".into() } else { suites.join(", ") });
            let suite = match suite {
                Some(spec) if python.is_ok() => examine(&repository, spec).await,
                None if suites.is_empty() => vec![Err(refusal!(
                    "nothing here looks like a suite. Write a suite.py or suite.toml, or pass --root."
                ))],
                _ => Vec::new(),
            };
            suite.into_iter().chain([python]).filter_map(Result::err).collect()
        }
        Err(refusal) => vec![refusal],
    };
    problems.iter().for_each(|problem| say("problem", &problem.message));
    u8::from(!problems.is_empty())
}

fn interpreter(repository: &Repository) -> Result<()> {
    let workers = &repository.suites.workers;
    let interpreter = workers.interpreter()?;
    say("interpreter", &format!("{} ({})", interpreter.python.display(), interpreter.origin));
    if interpreter.origin == Origin::Pinned && runtime::repair_pinned()? {
        say("cache", "the pinned runtime had lost files, and was unpacked again");
    }
    let (environment, is_walled) = workers.inspect()?;
    say(
        "digline",
        &format!(
            "{}, schema {SCHEMA_VERSION}, output version {OUTPUT_VERSION}",
            environment.digline
        ),
    );
    say(
        "wall",
        match is_walled {
            true => "mount namespace and audit hook",
            false if !workers.root.join(STORE_FOLDER).exists() => {
                "audit hook only, until a first run makes .digline"
            }
            false => "audit hook only, since this system allows no mount namespace",
        },
    );
    Ok(())
}

async fn examine(repository: &Repository, spec: &str) -> Vec<Result<()>> {
    let suite = match repository.suites.open(spec, Purpose::Read).await {
        Ok((suite, _)) => suite,
        Err(refusal) => return vec![Err(refusal)],
    };
    let facts = &suite.facts;
    say(
        "suite",
        &format!(
            "{} loads: {}, of tenant {}, in {}",
            suite.path, facts.name, facts.tenant, facts.environment
        ),
    );
    let plan = suite.plan().map(|plan| say("plan", &plan_sentence(plan)));
    let baseline = repository.store.shelf(&suite).and_then(|shelf| shelf.baseline());
    let baseline = baseline.map(|baseline| {
        say("baseline", baseline.as_ref().map_or("none yet", |run| &run.about.key))
    });
    let untouched = repository
        .suites
        .workers
        .tampering
        .warning()
        .map_or(Ok(()), |warning| Err(refusal!("{warning}")));
    vec![plan, baseline, untouched]
}
