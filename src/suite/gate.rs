//! The gate: nothing is spent until the caller states the planned count.

use digline_protocol::Plan;
use serde_json::Value;

use crate::refusal::{Result, refusal};
use crate::words::count;

/// Proof that the caller stated the planned count. Only `acknowledge` makes one.
pub struct Acknowledged {
    calls: u64,
}

impl Acknowledged {
    pub fn calls(&self) -> u64 {
        self.calls
    }
}

/// `ceiling` is the person's limit, which no count overrides.
pub fn acknowledge(
    plan: &Plan,
    stated: Option<&Value>,
    ceiling: Option<u64>,
) -> Result<Acknowledged> {
    let calls = plan.target_calls();
    let next_step = match ceiling {
        Some(ceiling) if calls > ceiling => format!(
            "That is over this server's --max-calls {ceiling}, which only a person can raise. Ask one, or use a smaller suite."
        ),
        _ if stated.is_some_and(|stated| is_count(stated, calls)) => {
            return Ok(Acknowledged { calls });
        }
        _ => format!("Call again with acknowledge_calls={calls}."),
    };
    Err(refusal!(
        "this suite plans {} to the target. {}. {next_step}",
        count(calls, "call"),
        plan_sentence(plan)
    )
    .with("target_calls", calls)
    .with("judge_calls", plan.judge_calls))
}

/// Clients send a count as `100`, `100.0` or `"100"`.
fn is_count(stated: &Value, calls: u64) -> bool {
    match stated {
        Value::Number(number) => {
            number.as_u64().map_or(number.as_f64() == Some(calls as f64), |whole| whole == calls)
        }
        Value::String(text) => text.strip_suffix(".0").unwrap_or(text) == calls.to_string(),
        _ => false,
    }
}

pub fn plan_sentence(plan: &Plan) -> String {
    let (cases, samples) = (count(plan.cases, "case"), count(plan.samples, "sample"));
    let mut parts =
        vec![format!("{cases} × {samples} = {} to the target", count(plan.target_calls(), "call"))];
    let mut mention = |cases: u64, noun: &str, fact: &str| {
        parts.extend((cases > 0).then(|| format!("{} {fact}", count(cases, noun))));
    };
    mention(plan.reused, "case", "kept from the interrupted run");
    mention(plan.retried, "errored case", "tried again");
    mention(plan.calibration_cases, "calibration case", "sent to the judge alone");
    parts.extend(
        plan.repeats
            .iter()
            .map(|(check, times)| format!("each answer is judged {times} times by {check}")),
    );
    parts.join("; ")
}
