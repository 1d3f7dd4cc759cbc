//! Very large answers: what all their pages cost beside the whole, and the server's memory.

use serde_json::{Value, json};

use crate::peer::{self, Peer};
use crate::stores::{DEEP, MANY, Store, USUAL, WIDE};
use crate::timing::{Side, WHOLE, command, median, milliseconds, pause};

pub fn measure() {
    println!("\n### growth\n");
    println!("| size | tool | whole (ms) | pages | first page | all pages | ratio | peak (MiB) |");
    println!("|---|---|--:|--:|--:|--:|--:|--:|");
    let of_one_run = [USUAL, WIDE, DEEP].map(|size| (size, &["compare", "get_run"][..]));
    for (size, tools) in of_one_run.into_iter().chain([(MANY, &["list_runs"][..])]) {
        let store = Store::of(&size);
        for tool in tools {
            let (whole, _) = read_to_the_end(&store, &WHOLE, tool);
            let (pages, peak) = read_to_the_end(&store, &[], tool);
            let all: f64 = pages.iter().sum();
            let [whole_ms, first_ms, all_ms] = [whole[0], pages[0], all].map(milliseconds);
            println!(
                "| {} | `{tool}` | {whole_ms} | {} | {first_ms} | {all_ms} | {:.1}x | {:.0} |",
                size.name,
                pages.len(),
                all / whole[0],
                peak / f64::from(1 << 20)
            );
        }
    }
}

/// The seconds of each page, as the median of three readings after a first call, and the most
/// bytes that the server held.
fn read_to_the_end(store: &Store, flags: &[&str], tool: &str) -> (Vec<f64>, f64) {
    let mut peer = Peer::start(command(Side::Ours, &store.root, flags));
    peer.call(tool, &json!({}));
    let readings = [(); 3].map(|()| {
        pause();
        let (mut cursor, mut seconds) = (Value::Null, Vec::new());
        while seconds.is_empty() || !cursor.is_null() {
            seconds.push(peer.call(tool, &json!({"cursor": cursor})));
            cursor = if flags == WHOLE { Value::Null } else { peer.next_cursor() };
        }
        seconds
    });
    let page = |at: usize| median(readings.iter().map(|seconds| seconds[at]).collect());
    ((0..readings[0].len()).map(page).collect(), peer::peak_resident(peer.id()))
}
