//! The whole loop through real clients, and digline's published examples through the server.

use std::net::TcpListener;
use std::os::unix::fs::symlink;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::harness::{
    BINARY, Project, assert_mentions, cache, pinned, source, succeed, tool, wait_until,
};

const REGRESSED: &str = "regressed: refund-window return-window";

fn whole_loop(mut client: Command) -> String {
    let project = Project::copy_of(&source("examples/support-bot"));
    client.arg(pinned("digline").get_program()).arg(BINARY);
    succeed(client.current_dir(&project.root).env("XDG_CACHE_HOME", cache()))
}

#[test]
fn the_python_client_does_the_whole_loop() {
    let mut client = Command::new(tool("reference").join("bin/python"));
    client.arg(source("tests/fixtures/loop.py"));
    assert_mentions(&whole_loop(client), &[REGRESSED]);
}

#[test]
fn the_typescript_client_does_it_with_a_timeout_shorter_than_the_run() {
    let mut client = Command::new(tool("node").join("bin/node"));
    client.arg(source("tests/fixtures/loop.mjs")).arg(tool("node").join("clients"));
    assert_mentions(&whole_loop(client), &[REGRESSED]);
}

#[test]
fn the_inspectors_command_line_does_it() {
    let project = Project::copy_of(&source("examples/support-bot"));
    let node = tool("node");
    let call = |tool: &str, arguments: &[&str]| {
        let mut inspector = Command::new(node.join("bin/node"));
        inspector.arg(node.join("clients/node_modules/.bin/mcp-inspector")).args(["--cli", BINARY]);
        inspector.args([
            "-e",
            &format!("XDG_CACHE_HOME={}", cache().display()),
            "--method",
            "tools/call",
            "--tool-name",
            tool,
        ]);
        inspector
            .args(["--tool-arg", "suite=suite.py"])
            .args(arguments)
            .current_dir(&project.root)
            .env("HOME", project.outside.path());
        let output = inspector.output().unwrap();
        let result: Value =
            serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
        result["structuredContent"].clone()
    };
    assert_eq!(call("run", &[])["target_calls"], 12);
    project.promote(call("run", &["acknowledge_calls=12"])["baseline_key"].as_str().unwrap());
    project.edit("app.py", "= 30", "= 14");
    call("run", &["acknowledge_calls=12"]);
    assert_eq!(
        (&call("compare", &[])["worse"], &call("explain", &[])["exit_code"]),
        (&json!(true), &json!(1))
    );
}

fn run_example(project: &Project, suite: &str) -> Value {
    let mut server = project.serve(&[]);
    let calls = server.call("run", json!({"suite": suite})).refused(&["acknowledge_calls"]).fields
        ["target_calls"]
        .take();
    let run = server.call("run", json!({"suite": suite, "acknowledge_calls": calls})).answer();
    assert_eq!(run["errored_checks"], 0, "{run}");
    server.call("compare", json!({"suite": suite})).answer()
}

#[test]
fn the_published_langchain_example_runs_on_its_own_venv() {
    let project = Project::copy_of(&tool("examples").join("langchain"));
    symlink(tool("langchain"), project.path(".venv")).unwrap();
    assert_eq!(run_example(&project, "suite.py")["exit_code"], 0);
}

#[test]
fn the_published_toml_example_runs_against_its_stub() {
    let project = Project::copy_of(&tool("examples").join("quickstart-toml"));
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    ["stub.py", "suite.toml"]
        .iter()
        .for_each(|file| project.edit(file, "8730", &address.port().to_string()));
    let mut stub = pinned("python")
        .arg("stub.py")
        .current_dir(&project.root)
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    wait_until("the stub listens", || std::net::TcpStream::connect(address).is_ok());
    let comparison = std::panic::catch_unwind(|| run_example(&project, "suite.toml"));
    stub.kill().unwrap();
    stub.wait().unwrap();
    assert_eq!(comparison.unwrap()["exit_code"], 0);
}
