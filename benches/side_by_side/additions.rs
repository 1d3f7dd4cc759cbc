//! What the reference does not have, and so stands alone: trials, a case's history, and
//! the record of a project that reads a great deal.

use std::fs::{self, File};
use std::path::Path;

use serde_json::{Value, json};

use crate::peer::Peer;
use crate::stores::{self, Size, Store, USUAL, WIDE};
use crate::timing::{Side, command, median, milliseconds, pause, time_call};

pub fn measure() {
    for size in [USUAL, WIDE] {
        let store = Store::of(&size);
        heading(&format!("additions, at the {} size", size.name));
        let count = json!({"acknowledge_calls": size.cases * 3});
        let mut peer = Peer::start(command(Side::Ours, &store.root, &[]));
        peer.call("run", &count);
        let key = peer.result()["structuredContent"]["key"].take();
        let cases: Vec<String> = (0..15).map(|number| format!("case-{number:05}")).collect();
        for (name, tool, arguments) in [
            ("`compare`, with a record", "compare", json!({})),
            ("`compare outcome=`", "compare", json!({"outcome": "improved"})),
            ("`log case=`", "log", json!({"case": "case-00007"})),
            ("`diff` from the baseline", "diff", json!({"run1": "baseline", "run2": "latest"})),
            ("`run key=`", "run", json!({"key": key, "acknowledge_calls": 0})),
            ("a trial's probe", "run", json!({"cases": cases})),
            ("a trial of 15 cases", "run", json!({"cases": cases, "acknowledge_calls": 45})),
        ] {
            row(name, &store.root, tool, &arguments);
        }
        store.drop_new_runs();
    }
    heading("a project that reads a great deal");
    reading("20,000 files", |data| {
        (0..20_000).for_each(|number| fs::write(data.join(number.to_string()), "text").unwrap());
    });
    reading("one file of 2 GB", |data| {
        File::create(data.join("index")).unwrap().set_len(2 << 30).unwrap()
    });
}

fn heading(title: &str) {
    println!("\n### {title}\n\n| measure (ms) | first | repeated | `call` |\n|---|--:|--:|--:|");
}

/// "First" is after the suite has loaded.
fn row(name: &str, root: &Path, tool: &str, arguments: &Value) {
    let mut peer = Peer::start(command(Side::Ours, root, &[]));
    peer.call("get_run", &json!({"run": "none"}));
    let mut turn = || (pause(), peer.call(tool, arguments)).1;
    let seconds =
        [turn(), median((0..5).map(|_| turn()).collect()), time_call(root, &[], tool, arguments)];
    println!("| {name} | {} |", seconds.map(milliseconds).join(" | "));
}

fn reading(name: &str, fill: impl Fn(&Path)) {
    let root = stores::project(&Size { name: "reading", ..USUAL });
    fs::create_dir_all(root.join("data")).unwrap();
    fill(&root.join("data"));
    let mut peer = Peer::start(command(Side::Ours, &root, &[]));
    let run = peer.call("run", &json!({"acknowledge_calls": 600}));
    let key = peer.result()["structuredContent"]["key"].take();
    let stored = root.join(format!(".digline/acme/runs/qa/{}.json", key.as_str().unwrap()));
    fs::copy(stored, root.join(".digline/acme/baselines/qa.json")).unwrap();
    println!("| `run`, {name} | {} | | |", milliseconds(run));
    row(&format!("`compare`, {name}"), &root, "compare", &json!({}));
    fs::remove_dir_all(root).unwrap();
}
