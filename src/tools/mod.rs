//! The eight tools, from arguments to an answer. MCP and `call` both come here.

mod arguments;
mod compare;
mod departure;
mod diff;
mod explain;
mod forecast;
mod get_baseline;
mod get_run;
mod list_runs;
mod log;
mod run;

use std::sync::Arc;

use clap::ValueEnum;
use digline_protocol::{Progress, Purpose};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use tokio::sync::{Semaphore, watch};

use crate::answer::{Frame, Rendered};
use crate::refusal::{Result, blocking};
use crate::store::{Shelf, Store};
use crate::suite::{Flights, Suite, Suites};
use arguments::{OneRun, Request, schema_of};

/// Reading is bound by processor and memory, so more at once would only be slower.
const READS_AT_ONCE: usize = 4;
const DEPARTURES_AT_ONCE: usize = 4;

/// There is no tool that writes a baseline.
#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
#[value(rename_all = "snake_case")]
pub enum Tool {
    ListRuns,
    GetRun,
    GetBaseline,
    Log,
    Compare,
    Diff,
    Explain,
    Run,
}

/// What the person who started the server allows.
#[derive(Clone, Copy)]
pub struct Limits {
    pub jobs: usize,
    pub max_calls: Option<u64>,
    pub max_response_bytes: usize,
}

pub struct Repository {
    pub suites: Suites,
    pub store: Store,
    pub flights: Flights,
    limits: Limits,
    reads: Arc<Semaphore>,
    /// Calls to `run` that may hold a worker which is not yet in flight.
    departures: Semaphore,
}

impl Tool {
    pub fn name(self) -> String {
        self.to_possible_value().map(|value| value.get_name().into()).unwrap_or_default()
    }

    pub fn schema(self) -> Map<String, Value> {
        match self {
            Self::ListRuns => schema_of::<list_runs::Args>(),
            Self::GetRun | Self::Compare | Self::Explain => schema_of::<OneRun>(),
            Self::GetBaseline => schema_of::<get_baseline::Args>(),
            Self::Log => schema_of::<log::Args>(),
            Self::Diff => schema_of::<diff::Args>(),
            Self::Run => schema_of::<run::Args>(),
        }
    }
}

impl Repository {
    pub fn new(suites: Suites, limits: Limits) -> Self {
        let store = Store::new(suites.root().clone());
        Self {
            suites,
            store,
            flights: Flights::default(),
            limits,
            reads: Arc::new(Semaphore::new(READS_AT_ONCE)),
            departures: Semaphore::new(DEPARTURES_AT_ONCE),
        }
    }

    /// Dropping the future cancels the call.
    pub async fn call(
        self: &Arc<Self>,
        tool: Tool,
        arguments: Map<String, Value>,
        progress: &watch::Sender<Progress>,
    ) -> Result<Rendered> {
        let request = Request::new(tool, arguments)?;
        let answer = match tool {
            Tool::ListRuns => self.read(request, list_runs::answer).await,
            Tool::GetRun => self.read(request, get_run::answer).await,
            Tool::GetBaseline => self.read(request, get_baseline::answer).await,
            Tool::Log => self.read(request, log::answer).await,
            Tool::Compare => self.read(request, compare::answer).await,
            Tool::Diff => self.read(request, diff::answer).await,
            Tool::Explain => self.read(request, explain::answer).await,
            Tool::Run => run::answer(self, request, progress).await,
        };
        answer.map_err(|refusal| {
            self.suites
                .workers
                .tampering
                .warning()
                .iter()
                .fold(refusal, |refusal, warning| refusal.adding(warning))
        })
    }

    async fn read<A: DeserializeOwned + Send + 'static>(
        self: &Arc<Self>,
        request: Request,
        answer: fn(A, &Suite, &Shelf<'_>, &Frame) -> Result<Rendered>,
    ) -> Result<Rendered> {
        let arguments = request.parse()?;
        let (suite, _) = self.suites.open(&request.suite, Purpose::Read).await?;
        let (repository, frame) = (Arc::clone(self), self.frame(request));
        let permit = Arc::clone(&self.reads).acquire_owned().await;
        blocking(move || {
            let _permit = permit;
            answer(arguments, &suite, &repository.store.shelf(&suite)?, &frame)
        })
        .await
    }

    fn frame(&self, Request { tool, arguments, cursor, .. }: Request) -> Frame {
        let (budget, warning) =
            (self.limits.max_response_bytes, self.suites.workers.tampering.warning());
        Frame { tool: tool.name(), budget, arguments, cursor, warning }
    }
}
