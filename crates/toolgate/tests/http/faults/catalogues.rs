//! Which catalogues are compiled again, and which wait for others. The debug log tells.

use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::proxy::pair;
use crate::support::{Api, Conversation, Gateway, tools};

const COMPILED: &str = "catalogue compiled";
const WAITS: &str = "a catalogue waits for a compiler";

/// A caller's own `count` tools, and one that tells the time.
fn request(caller: &str, count: usize, minute: usize) -> Conversation {
    let mut tools = tools::many(count);
    for tool in &mut tools {
        *tool = serde_json::from_str(&tool.to_string().replace("mcp__", caller)).unwrap();
    }
    let time = format!("It is now 10:{minute}.");
    tools.push(tools::tool("clock", &time, json!({"type": "object"})));
    Conversation::new(Api::Chat, tools).asking("Hello")
}

/// Stops the gateway, and returns one figure of each log line with this message.
async fn logged(mut gateway: Gateway, message: &str, figure: &str) -> Vec<u64> {
    gateway.signal("TERM");
    gateway.wait_exit().await;
    let logs = gateway.logs();
    let lines = logs.lines().filter(|line| line.contains(message));
    let figure = |line| serde_json::from_str::<Value>(line).unwrap()[figure].as_u64();
    lines.filter_map(figure).collect()
}

fn config(cache_size: &str) -> String {
    format!("log: {{level: 'toolgate=debug'}}\nserver: {{catalogue_cache_size: {cache_size}}}")
}

#[tokio::test]
async fn callers_that_take_turns_stay_warm_while_the_cache_has_room() {
    for (size, compilations) in [("2MB", 3), ("1MB", 9)] {
        let (_upstream, gateway) = pair(&config(size)).await;
        for caller in ["a_", "b_", "c_"].repeat(3) {
            gateway.send(&request(caller, 60, 0)).await.ok();
        }
        assert_eq!(logged(gateway, COMPILED, "new").await.len(), compilations);
    }
}

#[tokio::test]
async fn one_changed_tool_is_compiled_alone_even_in_a_catalogue_larger_than_the_cache() {
    let (_upstream, gateway) = pair(&config("100KB")).await;
    for minute in 0..4 {
        gateway.send(&request("a_", 60, minute)).await.ok();
    }
    assert_eq!(logged(gateway, COMPILED, "new").await, [61, 1, 1, 1]);
}

#[tokio::test]
async fn a_catalogue_that_always_changes_does_not_evict_another_callers() {
    let (_upstream, gateway) = pair(&config("2MB")).await;
    gateway.send(&request("b_", 60, 0)).await.ok();
    for minute in 1..8 {
        gateway.send(&request("a_", 60, minute)).await.ok();
    }
    gateway.send(&request("b_", 60, 0)).await.ok();
    assert_eq!(logged(gateway, COMPILED, "new").await.len(), 8);
}

#[tokio::test]
async fn two_versions_that_both_come_again_are_both_kept() {
    let (_upstream, gateway) = pair(&config("2MB")).await;
    for minute in [1, 2].repeat(5) {
        gateway.send(&request("a_", 60, minute)).await.ok();
    }
    assert_eq!(logged(gateway, COMPILED, "new").await, [61, 1, 1, 1]);
}

#[tokio::test]
async fn a_small_catalogue_does_not_wait_behind_large_ones() {
    let (_upstream, gateway) = pair(&config("192MB")).await;
    let cores = std::thread::available_parallelism().unwrap().get();
    let large = Vec::from_iter((0..3 * cores).map(|it| request(&format!("c{it}_"), 200, 0)));
    tokio::join!(join_all(large.iter().map(|it| gateway.send(it))), async {
        gateway.wait_for_log(WAITS).await;
        gateway.send(&request("a_", 1, 0)).await.ok();
    });
    let waited = logged(gateway, WAITS, "bytes").await;
    assert!(waited.iter().all(|bytes| *bytes > 50_000), "{waited:?}");
}
