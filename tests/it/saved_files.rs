//! Files as people and their editors really save them.

use serde_json::{Value, json};

use crate::harness::Project;

const TOML: &str = "[suite]\ntenant = 'acme'\nenvironment = 'dev'\nname = 'qa'\ncases = 'cases.json'\n\
    [target]\ntype = 'http'\nurl = 'http://127.0.0.1:9'\noutput_path = 'a'\nbody = {q = 'x'}\n[[assertions]]\ntype = 'contains'\nneedle = 'é'\n";

fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}

fn latin1(text: &str) -> Vec<u8> {
    text.chars().map(|c| c as u8).collect()
}

fn conflicted(text: &str) -> Vec<u8> {
    format!("<<<<<<< HEAD\n{text}\n=======\n{text}\n>>>>>>> theirs\n").into()
}

#[test]
fn a_baseline_reads_the_same_however_it_was_saved() {
    let project = Project::with_baseline("");
    project.digline(&["register", "--run", "latest", "--disposition", "accepted"]);
    let mut server = project.serve(&[]);
    let mut answers = || ["compare", "get_baseline", "log"].map(|tool| server.read(tool));
    let (clean, text) = (answers(), project.read(Project::BASELINE));
    let register = ".digline/acme/register/qa.jsonl";
    project
        .write(register, format!("\u{feff}{}\r\n", project.read(register).replace('\n', "\r\n")));
    let minified = serde_json::from_str::<Value>(&text).unwrap().to_string();
    for saved in [
        format!("\u{feff}{text}"),
        text.replace('\n', "\r\n"),
        text.replace("  ", "\t"),
        text.replace("1.0,", "1,"),
        minified,
    ] {
        project.write(Project::BASELINE, saved);
        assert_eq!(answers(), clean);
    }
    for (saved, cause) in [
        (conflicted(&text), "merge-conflict markers at line 1"),
        (utf16(&text), "UTF-16"),
        (Vec::new(), "cut short"),
    ] {
        project.write(Project::BASELINE, saved);
        server.call("compare", json!({})).refused(&[Project::BASELINE, cause]);
        assert_eq!(server.read("list_runs")["baseline_unreadable"], true);
    }
}

#[test]
fn a_suites_files_load_or_are_refused_with_the_cause_and_the_fix() {
    let project = Project::new("");
    let python = "from kit import *\nimport json\nlisted = json.loads(Path('cases.json').read_text())\nsuite, target = build(len(listed))  # é\n";
    let cases = "[\n{\"id\": \"é\"}\n]\n";
    let files = [
        ("suite.py", "suite.py", python),
        ("suite.toml", "suite.toml", TOML),
        ("suite.toml", "cases.json", cases),
        ("suite.py", "cases.json", cases),
    ];
    files.iter().for_each(|(_, file, text)| project.write(file, text));
    let mut server = project.serve(&[]);
    for (suite, file, text) in files {
        let ways = [
            (
                format!("\u{feff}{text}").into(),
                "byte-order mark (BOM), which digline rejects. Save it as UTF-8 without one",
            ),
            (utf16(text), "UTF-16. Save it as UTF-8"),
            (latin1(text), "not UTF-8 at line"),
            (conflicted(text), "merge-conflict markers"),
        ];
        for (saved, cause) in ways {
            project.write(file, saved);
            server
                .call("list_runs", json!({"suite": suite}))
                .refused(&[&format!("{file} cannot be read"), cause]);
        }
        project.write(file, text.replace('\n', "\r\n").trim_end());
        server.call("run", json!({"suite": suite})).refused(&["acknowledge_calls=1."]);
    }
}
