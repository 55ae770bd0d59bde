//! Tool results: encoded at `high`, cleared at `max` once the cache is cold, and read again.

use serde_json::json;

use crate::{
    scenes::{HIGH, REFUND, find, latest, start},
    support::{Api, Conversation, Gateway, Reply, Seen, Upstream, assert_extends, run_cli, tools},
};

const TRANSLATED: &str = "providers: {main: {base_url: '{upstream}', api: chat}}";

/// `max` at a provider whose cache lasts for `ttl`, with any `more` of the config.
fn max(ttl: &str, more: &str) -> String {
    let provider = format!("provider_overrides: {{main: {{cache_ttl: {ttl}}}}}");
    format!("tool_compression: {{level: max, prompt_cache: keep, {provider}}}\n{more}")
}

fn file(name: &str) -> String {
    let line = |n| format!("{n:6}→\t{name}_{n} = measure({name}, {n}) + offset");
    (1..=80).map(line).collect::<Vec<_>>().join("\n")
}

fn agent(api: Api) -> Conversation {
    let read = tools::described("read_file", "Reads a file.", "path");
    let write = tools::described("write_file", "Writes a file.", "path, text");
    Conversation::new(api, [tools::bash(), read, write]).asking("Tidy the project.")
}

/// The model makes `reply`'s call, and the client answers it. Returns the call's id.
async fn step(
    upstream: &Upstream,
    gateway: &Gateway,
    chat: &mut Conversation,
    reply: Reply,
    result: &str,
) -> String {
    upstream.script([reply]);
    let id = gateway.turn(chat).await.calls[0].id.clone();
    chat.answer_calls(result);
    id
}

fn read(name: &str) -> Reply {
    Reply::call("read_file", json!({"path": format!("{name}.py")}))
}

/// Eight files read with a warm cache. Returns the calls' ids.
async fn read_eight(
    upstream: &Upstream,
    gateway: &Gateway,
    chat: &mut Conversation,
) -> Vec<String> {
    let mut ids = Vec::new();
    for name in ["a", "b", "c", "d", "e", "f", "g", "h"] {
        ids.push(step(upstream, gateway, chat, read(name), &file(name)).await);
    }
    ids
}

/// One request for which the time since the last is longer than the cache's lifetime.
async fn after_a_pause(gateway: &Gateway, chat: &mut Conversation, more: &str) {
    assert!(gateway.reload(&max("0s", more)).await);
    gateway.turn(chat).await;
    assert!(gateway.reload(&max("1h", more)).await);
}

fn stubs(seen: &Seen) -> usize {
    seen.results()
        .iter()
        .filter(|it| it.contains(" lines cleared: "))
        .count()
}

#[tokio::test]
async fn a_result_is_encoded_on_arrival_and_keeps_its_bytes_also_in_another_gateway() {
    let (upstream, gateway) = start(HIGH).await;
    let other = Gateway::start(&upstream, HIGH).await;
    for (api, streamed) in Api::modes() {
        let mut chat = agent(api).streamed(streamed);
        let search = Reply::call("bash", json!({"command": "grep -rn --color x ."}));
        let found = "\x1b[35msrc/a.py\x1b[m:1:x = 1\n\x1b[35msrc/a.py\x1b[m:7:  x += 2";
        step(&upstream, &gateway, &mut chat, search, found).await;
        step(&upstream, &gateway, &mut chat, read("a"), &file("a")).await;
        step(&upstream, &gateway, &mut chat, read("a"), &file("a")).await;
        gateway.turn(&mut chat).await;
        chat.user("Go on.");
        other.turn(&mut chat).await;

        let [before, first, second] = latest(&upstream);
        let results = first.results();
        assert_eq!(results[..2], ["src/a.py:\n1:x = 1\n7:  x += 2", &file("a")]);
        assert_eq!(
            results[2].lines().nth(1),
            Some(
                "[78 lines omitted, the same as lines 2-79 of the earlier result of read_file a.py]"
            )
        );
        assert!(!first.tool_names().contains(&"read_result"));
        assert_extends(&before, &first);
        assert_extends(&first, &second);
    }
    let saved = "toolgate_result_tokens_saved_total";
    assert!(gateway.metric(saved, &[("stage", "repeats")]).await > 5.0 * 1000.0);
    assert!(gateway.metric(saved, &[("stage", "encode")]).await > 0.0);
}

#[tokio::test]
async fn results_are_left_alone_at_medium_on_request_and_where_the_provider_may_drop_them() {
    let clears = json!({"edits": [{"type": "clear_tool_uses_20250919"}]});
    for (config, management, is_whole) in [
        ("", None, true),
        (
            "tool_compression: {level: high, tool_results: keep}",
            None,
            true,
        ),
        ("tool_compression: {level: high, shadow: true}", None, true),
        (HIGH, Some(clears), true),
        (
            "tool_compression: {level: low, tool_results: encode}",
            None,
            false,
        ),
    ] {
        let (upstream, gateway) = start(config).await;
        let mut chat = agent(Api::Messages).with("context_management", management);
        step(&upstream, &gateway, &mut chat, read("a"), &file("a")).await;
        step(&upstream, &gateway, &mut chat, read("a"), &file("a")).await;
        gateway.turn(&mut chat).await;
        assert_eq!(
            upstream.last().results()[1] == file("a"),
            is_whole,
            "{config}"
        );
    }
}

#[tokio::test]
async fn old_results_are_cleared_once_the_cache_is_cold_and_can_be_read_again() {
    let native = Api::modes().map(|mode| ("", mode));
    for (more, (api, streamed)) in native.chain([(TRANSLATED, (Api::Responses, true))]) {
        let (upstream, gateway) = start(&max("1h", more)).await;
        let mut chat = agent(api).streamed(streamed);
        let ids = read_eight(&upstream, &gateway, &mut chat).await;
        assert!(upstream.requests()[0].tool_names().contains(&"read_result"));
        assert_eq!(stubs(&upstream.last()), 0, "{api:?}");

        after_a_pause(&gateway, &mut chat, more).await;
        let cleared = upstream.last();
        assert_eq!(stubs(&cleared), 3);
        assert!(cleared.results()[0].contains(&format!(r#"read_result({{"id":"{}"}})"#, ids[0])));

        // Nothing refers to a cleared result, and the client sees no call of ours.
        chat.user("What is a_40?");
        upstream.script([Reply::call("read_result", json!({"id": ids[0]})), read("b")]);
        assert_eq!(gateway.turn(&mut chat).await.call_names(), ["read_file"]);
        chat.answer_calls(&file("b"));
        gateway.turn(&mut chat).await;
        let [asked, answered, later] = latest(&upstream);
        assert!(answered.results()[8].ends_with(&file("a")));
        assert!(later.results()[9].contains("b_41 = ") && stubs(&later) == 3);
        assert_extends(&cleared, &asked);
        assert_extends(&answered, &later);
        assert_eq!(
            gateway.metric("toolgate_results_read_total", &[]).await,
            1.0
        );
        assert_eq!(
            gateway.metric("toolgate_result_clearings_total", &[]).await,
            1.0
        );
    }
}

#[tokio::test]
async fn under_signed_reasoning_results_are_cleared_only_where_a_turn_begins() {
    let (upstream, gateway) = start(&max("1h", "")).await;
    let mut chat = agent(Api::Messages).with("thinking", json!({"type": "adaptive"}));
    let thinking =
        |reply: &str| Reply::reasoning("Let me look.").and_call("bash", json!({"command": reply}));
    step(&upstream, &gateway, &mut chat, thinking("ls"), "a.py").await;
    read_eight(&upstream, &gateway, &mut chat).await;
    after_a_pause(&gateway, &mut chat, "").await;
    assert!(stubs(&upstream.last()) == 0 && upstream.last().text().contains("Let me look."));

    chat.user("Now the tests.");
    upstream.script([thinking("pytest")]);
    after_a_pause(&gateway, &mut chat, "").await;
    assert!(stubs(&upstream.last()) > 0 && !upstream.last().text().contains("Let me look."));

    // The upstream checks each signature against the prompt before it.
    chat.answer_calls("ok");
    gateway.turn(&mut chat).await;
    let [cleared, next] = latest(&upstream);
    assert!(next.text().contains("Let me look."));
    assert_extends(&cleared, &next);
    assert_eq!(gateway.metric("toolgate_retries_total", &[]).await, 0.0);
}

#[tokio::test]
async fn long_arguments_are_cleared_but_not_the_user_s_words_or_errors() {
    let (upstream, gateway) = start(&max("1h", "")).await;
    let mut chat = agent(Api::Chat);
    chat.tools
        .push(tools::described("ask_user", "Asks.", "question"));
    let (text, answer) = (file("new"), "Keep the old names. ".repeat(60));
    let error = format!("Error: {}", "no such rule. ".repeat(60));
    let typed = "<system-reminder>The user says: stop at six.</system-reminder>";
    let write = Reply::call("write_file", json!({"path": "new.py", "text": text}));
    let id = step(&upstream, &gateway, &mut chat, write, "Written.").await;
    step(
        &upstream,
        &gateway,
        &mut chat,
        Reply::call("ask_user", json!({"question": "Names?"})),
        &answer,
    )
    .await;
    step(&upstream, &gateway, &mut chat, read("y"), &error).await;
    step(
        &upstream,
        &gateway,
        &mut chat,
        read("z"),
        &format!("{}\n{typed}", file("z")),
    )
    .await;
    read_eight(&upstream, &gateway, &mut chat).await;

    upstream.script([Reply::call("read_result", json!({"id": id}))]);
    after_a_pause(&gateway, &mut chat, "").await;
    let [cleared, answered] = latest(&upstream);
    let (written, results) = (cleared.calls()[0].json(), cleared.results());
    assert!(written["path"] == "new.py" && written["text"].as_str().unwrap().len() < 300);
    assert_eq!(results[..3], ["Written.", &answer, &error]);
    assert!(results[3].contains(" lines cleared: ") && results[3].ends_with(typed));
    assert!(
        answered
            .results()
            .last()
            .unwrap()
            .contains(&json!(text).to_string())
    );
}

#[tokio::test]
async fn a_long_result_is_read_in_parts_and_an_unknown_id_is_explained() {
    let (upstream, gateway) = start(&max("1h", "")).await;
    let mut chat = agent(Api::Chat);
    let log: String = (0..6000)
        .map(|n| format!("entry number {n} of the log\n"))
        .collect();
    let id = step(&upstream, &gateway, &mut chat, read("log"), &log).await;
    let ask = |query: &str| json!({"id": id, "query": query});
    let reads = Reply::call("read_result", json!({"id": id}))
        .and_call("read_result", ask("2"))
        .and_call("read_result", ask("Number 5999 of"))
        .and_call("read_result", json!({"id": "nothing"}));
    upstream.script([reads]);
    gateway.turn(&mut chat).await;
    let results = upstream.last().results();
    let mut whole = String::new();
    for (number, part) in (1..=3).zip(&results[1..]) {
        let (heading, text) = part.split_once('\n').unwrap();
        assert!(heading.starts_with(&format!("[Part {number} of 3.")) && part.len() < 66_000);
        whole.push_str(text);
    }
    assert!(whole.ends_with(&log));
    assert!(results[4].starts_with(r#"Error: no call has the id "nothing""#));
}

#[tokio::test]
async fn compress_shows_what_becomes_of_a_request_s_results() {
    let call = json!({"id": "c1", "type": "function", "function": {"name": "bash", "arguments": r#"{"command":"make"}"#}});
    let request = json!({"model": "m", "messages": [
        {"role": "user", "content": "Build."},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c1", "content": "\u{1b}[1;32mbuilt\u{1b}[0m 3 targets"},
    ]});
    let output = run_cli(
        &["compress", "-", "--level", "high", "--diff"],
        &request.to_string(),
    )
    .await;
    assert!(
        output.stdout.contains("result of bash (c1)")
            && output.stdout.contains("| built 3 targets"),
        "{}",
        output.stdout
    );
    assert!(
        output.stderr.contains("tokens saved (encode "),
        "{}",
        output.stderr
    );
}

#[tokio::test]
async fn a_long_history_that_is_known_gives_the_bytes_that_a_first_sight_does() {
    let (upstream, gateway) = start(HIGH).await;
    for api in Api::ALL {
        let mut chat = agent(api);
        chat.tools.extend(tools::catalog());
        for number in 0..14 {
            // A search early on has to come back in each later request, by the history's hash.
            upstream.script((number == 10).then(|| find(REFUND)));
            let text = file(&format!("f{}", number % 9)).repeat(6);
            step(&upstream, &gateway, &mut chat, read("big"), &text).await;
        }
        gateway.send(&chat).await.ok();
        let [earlier, last] = latest(&upstream);
        assert!(chat.body().to_string().len() > 250_000);
        assert_extends(&earlier, &last);

        let fresh = Gateway::start(&upstream, HIGH).await;
        fresh.send(&chat).await.ok();
        let mut results = last.results();
        assert!(results.remove(10).contains(REFUND));
        assert_eq!(results, upstream.last().results());
    }
}
