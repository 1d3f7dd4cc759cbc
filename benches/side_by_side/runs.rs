//! Runs: the edit-and-run loop on a real framework, and `--jobs`.

use std::fs;
use std::os::unix::fs::symlink;
use std::thread::sleep;
use std::time::Duration;

use serde_json::json;

use crate::harness::{Project, tool};
use crate::peer::{self, Peer};
use crate::stores::{self, Size, USUAL};
use crate::timing::{Side, command, median, milliseconds, pause};

/// Edit, probe, run and compare, on digline's LangGraph example.
pub fn measure_loop() {
    println!("\n### loop: edit, probe, `run` and `compare` on the LangGraph example\n");
    println!(
        "| between turns | reference (ms) | ours (ms) | ratio | reference, waiting (MiB) | ours, waiting (MiB) |"
    );
    println!("|---|--:|--:|--:|--:|--:|");
    for thinking in [3, 0].map(Duration::from_secs) {
        let [(ours, our_memory), (reference, its_memory)] =
            [Side::Ours, Side::Reference].map(|side| turns_of_loop(side, thinking));
        println!(
            "| {thinking:?} | {} | {} | **{:.2}x** | {its_memory:.0} | {our_memory:.0} |",
            milliseconds(reference),
            milliseconds(ours),
            reference / ours
        );
    }
}

/// The median seconds of a turn, and the mebibytes that are held between turns.
fn turns_of_loop(side: Side, thinking: Duration) -> (f64, f64) {
    let project = Project::copy_of(&tool("examples").join("langgraph"));
    symlink(tool("langchain"), project.path(".venv")).unwrap();
    project.commit();
    let mut peer = Peer::start(command(side, &project.root, &[]));
    let cases: Vec<serde_json::Value> = serde_json::from_str(&project.read("cases.json")).unwrap();
    let turn = |_| {
        sleep(thinking);
        project.write("app.py", project.read("app.py") + "\n");
        let mut seconds = peer.call("run", &json!({}));
        seconds += peer.call("run", &json!({"acknowledge_calls": cases.len()}));
        assert_eq!(peer.result()["structuredContent"]["errored_checks"], 0, "{}", peer.result());
        seconds += peer.call("compare", &json!({}));
        assert_eq!(peer.result()["structuredContent"]["exit_code"], 0);
        seconds
    };
    // The first turn imports everything, on both sides.
    let seconds = median((0..10).map(turn).collect::<Vec<_>>().split_off(1));
    sleep(Duration::from_secs(3));
    (seconds, peer::resident(peer.id()) / f64::from(1 << 20))
}

pub fn measure_jobs() {
    let root = stores::project(&Size { name: "jobs", cases: 96, samples: 1, delay: 0.1, ..USUAL });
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
