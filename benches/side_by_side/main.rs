//! Drives this server and the reference turn by turn, and prints medians and ratios as Markdown.
//! `cargo bench -- usual small` measures only those sizes.

#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used)]

#[allow(dead_code, unused_imports)]
#[path = "../../tests/it/harness/mod.rs"]
mod harness;
mod peer;
mod stores;

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use harness::{assert_covers, binary, pinned, succeed, tool};
use peer::Peer;
use stores::{SIZES, Size, Store};

#[derive(Clone, Copy, PartialEq)]
enum Side {
    Ours,
    Reference,
}

const WHOLE: [&str; 2] = ["--max-response-bytes", "0"];

fn command(side: Side, root: &Path, flags: &[&str]) -> Command {
    let mut command = if side == Side::Ours {
        binary()
    } else {
        Command::new(tool("reference").join("bin/digline-mcp"))
    };
    command.arg("--root").arg(root).current_dir(root).args(if side == Side::Ours {
        flags
    } else {
        &[]
    });
    command
}

/// An agent thinks between calls, and neither side should run into the other's leftovers.
fn pause() {
    thread::sleep(Duration::from_millis(250));
}

fn median(mut seconds: Vec<f64>) -> f64 {
    seconds.sort_by(f64::total_cmp);
    (seconds[seconds.len() / 2] + seconds[(seconds.len() - 1) / 2]) / 2.0
}

fn timed(mut work: impl FnMut()) -> f64 {
    median(
        (0..5)
            .map(|_| Instant::now())
            .map(|began| (work(), began.elapsed().as_secs_f64()).1)
            .collect(),
    )
}

/// Each side's median over nine turns, or over as many as begin within its ten seconds. Ours first.
fn in_turns(mut turn: impl FnMut(Side) -> f64) -> [f64; 2] {
    let (mut seconds, mut used) = ([Vec::new(), Vec::new()], [Duration::ZERO; 2]);
    for side in [Side::Reference, Side::Ours].repeat(9) {
        if used[side as usize] < Duration::from_secs(10) {
            pause();
            let began = Instant::now();
            seconds[side as usize].push(turn(side));
            used[side as usize] += began.elapsed();
        }
    }
    seconds.map(median)
}

fn milliseconds(seconds: f64) -> String {
    format!("{:.*}", usize::from(seconds < 0.1) + usize::from(seconds < 0.001), seconds * 1e3)
}

fn row(measure: &str, [ours, reference]: [f64; 2], floor: Option<f64>, others: &[f64]) {
    let ratio = reference / ours;
    let others: Vec<String> =
        (0..2).map(|at| others.get(at).copied().map_or(String::new(), milliseconds)).collect();
    let [ours, reference] = [ours, reference].map(milliseconds);
    let floor = floor.map_or(String::new(), milliseconds);
    println!(
        "| {measure} | {reference} | {ours} | **{ratio:.*}x** | {floor} | {} |",
        usize::from(ratio < 10.0),
        others.join(" | ")
    );
}

/// The least that each kind of work can take here.
struct Floors {
    process: f64,
    import: f64,
    history: f64,
    one_run: f64,
    /// Per byte through a pipe.
    pipe: f64,
}

impl Floors {
    fn measure(store: &Store) -> Self {
        let read = |files: &[_]| {
            timed(|| files.iter().for_each(|file| drop(fs::read::<&std::path::PathBuf>(file))))
        };
        let through_pipe =
            || drop(succeed(Command::new("sh").args(["-c", "head -c 50000000 /dev/zero | wc -c"])));
        Self {
            process: timed(|| drop(succeed(&mut Command::new("true")))),
            import: timed(|| {
                drop(succeed(pinned("python").args(["-c", "import digline.host, os; os._exit(0)"])))
            }),
            history: read(&store.runs),
            one_run: read(&store.runs[..1]),
            pipe: timed(through_pipe) / 5e7,
        }
    }
}

fn reading_calls(store: &Store) -> Vec<(&'static str, Value)> {
    let plain = ["list_runs", "log", "get_run", "compare", "explain", "get_baseline"]
        .map(|tool| (tool, json!({})));
    [
        &plain[..],
        &[("diff", json!({"run1": store.key(1), "run2": store.key(2)})), ("run", json!({}))],
    ]
    .concat()
}

fn measure(size: &Size) {
    let store = Store::of(size);
    let floors = Floors::measure(&store);
    let start = |side| Peer::start(command(side, &store.root, &WHOLE));
    let megabytes =
        store.runs.iter().map(|run| run.metadata().unwrap().len()).sum::<u64>().div_ceil(1_000_000);
    let responses = if size.responses { ", with responses" } else { "" };
    println!(
        "\n### {}: {} cases, {} runs{responses} ({megabytes} MB)\n",
        size.name, size.cases, size.runs
    );
    println!(
        "| measure (ms) | reference | ours | ratio | floor | ours, default size | ours, `call` |\n|---|--:|--:|--:|--:|--:|--:|"
    );

    row(
        "start to `tools/list`",
        in_turns(|side| start(side).started.elapsed().as_secs_f64()),
        Some(floors.process),
        &[],
    );
    let to_first_compare = |side| {
        let mut peer = start(side);
        peer.call("compare", &json!({}));
        peer.started.elapsed().as_secs_f64()
    };
    row("start to first `compare`", in_turns(to_first_compare), Some(floors.import), &[]);
    for tool in ["list_runs", "log"] {
        let after_load = |side| {
            let mut peer = start(side);
            peer.call("get_run", &json!({"run": "none"}));
            pause();
            peer.call(tool, &json!({}))
        };
        row(&format!("first `{tool}`"), in_turns(after_load), Some(floors.history), &[]);
    }
    let mut peers = [Side::Ours, Side::Reference].map(start);
    repeated_calls(&store, &floors, &mut peers);
    after_a_change(size, &store, &floors, &mut peers);
    drop(peers);
    let [ours, reference] = [Side::Ours, Side::Reference]
        .map(|side| peak_memory(start(side), &store, size.cases * 3) / f64::from(1 << 20));
    println!(
        "| peak memory (MiB) | {reference:.0} | {ours:.0} | **{:.1}x** | | | |",
        reference / ours
    );
}

fn repeated_calls(store: &Store, floors: &Floors, peers: &mut [Peer; 2]) {
    let mut paging = Peer::start(command(Side::Ours, &store.root, &[]));
    for (tool, arguments) in reading_calls(store) {
        peers[0].call(tool, &arguments);
        let seconds = in_turns(|side| peers[side as usize].call(tool, &arguments));
        let [ours, reference] = peers.each_ref().map(Peer::result);
        assert!(
            ours["isError"] == (tool == "run") && reference["isError"] == ours["isError"],
            "{tool}"
        );
        if tool != "run" {
            assert_covers(&ours["structuredContent"], &reference["structuredContent"], tool, true);
        }
        let paged = median((0..5).map(|_| (pause(), paging.call(tool, &arguments)).1).collect());
        let pairs = arguments
            .as_object()
            .unwrap()
            .iter()
            .map(|(name, value)| format!("{name}={}", value.as_str().unwrap()));
        let mut call = command(Side::Ours, &store.root, &WHOLE);
        call.args(["call", tool, "suite=suite.py"])
            .args(pairs)
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        let called = timed(|| assert_eq!(call.status().unwrap().code() == Some(64), tool == "run"));
        let name = if tool == "run" { "the probe".into() } else { format!("`{tool}`") };
        row(&name, seconds, Some(floors.pipe * peers[0].reply_size() as f64), &[paged, called]);
    }
}

fn after_a_change(size: &Size, store: &Store, floors: &Floors, peers: &mut [Peer; 2]) {
    for (name, tool) in [("`compare`", "compare"), ("the probe", "run")] {
        let after_edit = |side| (store.edit_suite(), peers[side as usize].call(tool, &json!({}))).1;
        row(&format!("{name} after an edit"), in_turns(after_edit), None, &[]);
    }
    let mut compares = [Vec::new(), Vec::new()];
    let run_then_compare = |side| {
        let peer: &mut Peer = &mut peers[side as usize];
        let seconds = peer.call("run", &json!({"acknowledge_calls": size.cases * 3}));
        assert_eq!(peer.result()["isError"], false);
        compares[side as usize].push(peer.call("compare", &json!({})));
        store.drop_new_runs();
        seconds
    };
    row("`run`, free target", in_turns(run_then_compare), None, &[]);
    row("`compare` after a run", compares.map(median), Some(floors.one_run), &[]);
}

fn peak_memory(mut peer: Peer, store: &Store, calls: usize) -> f64 {
    let process = peer.id();
    thread::scope(|scope| {
        let session = scope.spawn(|| {
            for (tool, arguments) in reading_calls(store) {
                peer.call(tool, &arguments);
            }
            peer.call("run", &json!({"acknowledge_calls": calls}));
            peer.call("compare", &json!({}));
            store.drop_new_runs();
            pause();
        });
        let mut peak = 0.0;
        while !session.is_finished() {
            peak = peer::resident(process).max(peak);
            thread::sleep(Duration::from_millis(2));
        }
        peak
    })
}

fn measure_jobs() {
    let root = stores::project(
        "jobs",
        json!({"cases": 96, "samples": 1, "responses": false, "delay": 0.1}),
    );
    fs::create_dir_all(root.join(".digline")).unwrap();
    let [one, sixteen] = ["1", "16"].map(|jobs| {
        let mut peer = Peer::start(command(Side::Ours, &root, &["--jobs", jobs]));
        peer.call("run", &json!({}));
        pause();
        let seconds = peer.call("run", &json!({"acknowledge_calls": 96}));
        assert_eq!(peer.result()["structuredContent"]["errored_checks"], 0);
        seconds
    });
    let ratio = one / sixteen;
    println!(
        "\n### jobs: 96 cases, a 100 ms target\n\nAfter the probe, `run` takes {one:.2} s with one job and {sixteen:.2} s with 16: **{ratio:.1}x**."
    );
}

fn main() {
    let chosen: Vec<String> =
        std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let is_chosen = |name: &str| chosen.is_empty() || chosen.iter().any(|chosen| chosen == name);
    SIZES.iter().filter(|size| is_chosen(size.name)).for_each(measure);
    if is_chosen("jobs") {
        measure_jobs();
    }
}
