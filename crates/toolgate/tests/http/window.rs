//! A model with a small window: knowing it, counting for ourselves, and cutting a history to fit.

mod counts;
mod names;

use serde_json::{Value, json};
use toolgate_tokens::count_tokens;

use crate::support::{Api, Conversation, Gateway, Reply, Seen, Upstream, assert_extends, tools};

const WINDOW: usize = 8192;
const TRANSLATED: &str = "providers: {main: {base_url: '{upstream}', api: chat}}\n";
const HIGH: &str = "tool_compression: {level: high}\n";
const STATED: &str = "model_groups: {default: {context_window: 8192}}\n";

/// A text of about so many tokens, with lines that no other has.
fn text(name: &str, tokens: usize) -> String {
    let line = |n| format!("{name} line {n} has the tide at the north pier");
    Vec::from_iter((0..tokens / 12).map(line)).join("\n")
}

fn agent(api: Api) -> Conversation {
    let read = tools::described("read_file", "Reads a file.", "path");
    let write = tools::described("write_file", "Writes a file.", "path, text");
    let chat = Conversation::new(api, [tools::bash(), read, write]).model("open-model");
    chat.asking("Tidy the project.")
}

fn read(name: &str) -> Reply {
    Reply::call("read_file", json!({"path": name}))
}

/// What a server would count: the texts of the request, without the JSON around them.
fn size(seen: &Seen) -> usize {
    fn of(value: &Value) -> usize {
        match value {
            Value::String(text) => count_tokens(text),
            Value::Array(items) => items.iter().map(of).sum(),
            Value::Object(members) => members.values().map(of).sum(),
            _ => 0,
        }
    }
    of(&seen.json)
}

/// A server that reads another file each time, and answers `refusal` to a prompt that is too long.
/// It has no list of models.
async fn small_server(refusal: Reply) -> Upstream {
    let upstream = Upstream::start().await;
    upstream.otherwise(Reply::with(move |seen| match size(seen) {
        tokens if tokens > WINDOW => refusal.clone(),
        tokens => read(&format!("file{}", seen.results().len())).usage(tokens as u64, 10, 0),
    }));
    upstream
}

async fn read_files(gateway: &Gateway, chat: &mut Conversation, files: std::ops::Range<usize>) {
    for number in files {
        gateway.turn(chat).await;
        chat.answer_calls(&text(&format!("file{number}"), 1000));
    }
}

fn stubs(seen: &Seen) -> usize {
    let results = seen.results();
    results
        .iter()
        .filter(|it| it.contains(" lines cleared"))
        .count()
}

#[tokio::test]
async fn a_full_window_is_cut_rarely_and_the_bytes_then_hold() {
    let native = Api::modes().map(|mode| ("", mode));
    for (provider, (api, streamed)) in native.chain(Api::modes().map(|mode| (TRANSLATED, mode))) {
        let upstream = small_server(Reply::error(400, "too long")).await;
        let mut gateway = Gateway::start(&upstream, &format!("{provider}{HIGH}{STATED}")).await;
        let mut chat = agent(api).streamed(streamed);
        read_files(&gateway, &mut chat, 0..10).await;
        if streamed {
            gateway.restart().await;
        }
        read_files(&gateway, &mut chat, 10..18).await;

        let (seen, mut cuts) = (upstream.requests(), 0);
        assert_eq!(seen.len(), 18, "{api:?} had a request refused");
        for (number, [before, after]) in seen.array_windows().enumerate() {
            assert_eq!(after.tools(), before.tools());
            assert_eq!(
                after.results().last(),
                Some(&text(&format!("file{number}"), 1000))
            );
            assert_eq!(after.texts("user")[0], "Tidy the project.");
            if stubs(after) == stubs(before) {
                assert_extends(before, after);
                continue;
            }
            cuts += 1;
            assert!(size(before) > WINDOW * 2 / 3 && size(after) < WINDOW / 2);
            let kept = stubs(before);
            assert_eq!(after.results()[..kept], before.results()[..kept]);
        }
        assert!((2..=3).contains(&cuts), "{api:?} was cut {cuts} times");
    }
}

#[tokio::test]
async fn a_refusal_in_any_words_is_met_by_a_cut_and_teaches_the_window() {
    for (message, most_refusals) in [
        ("This model's maximum context length is 8192 tokens.", 1),
        ("Die Eingabe passt nicht in 8192.", 1),
        // Each of two refusals is first met by adding reasoning.
        ("Bad request", 4),
    ] {
        let upstream = small_server(Reply::error(400, message)).await;
        let mut gateway = Gateway::start(&upstream, &format!("{TRANSLATED}{HIGH}")).await;
        read_files(&gateway, &mut agent(Api::Messages), 0..16).await;
        gateway.restart().await;
        read_files(&gateway, &mut agent(Api::Messages).asking("Again."), 0..12).await;
        let refused = upstream
            .requests()
            .iter()
            .filter(|it| size(it) > WINDOW)
            .count();
        assert!(
            (1..=most_refusals).contains(&refused),
            "{message}: {refused}"
        );
    }
}

#[tokio::test]
async fn the_servers_list_gives_the_window_and_a_small_one_a_lean_opening() {
    for (window, is_lean) in [(32_768, true), (65_536, false)] {
        let upstream = Upstream::start().await.lenient();
        upstream.list_models(json!({"data": [{"id": "open-model", "max_model_len": window}]}));
        let gateway = Gateway::start(&upstream, HIGH).await;
        let mut chat = agent(Api::Chat).system(&text("rule", 2000));
        chat.tools
            .push(tools::described("todo_write", &text("plan", 1500), "items"));
        chat.tools
            .push(tools::described("task", &text("spawn", 1500), "prompt"));
        gateway.turn(&mut chat).await;
        chat.user("Go on.");
        gateway.turn(&mut chat).await;

        assert_eq!(
            upstream.window_questions(),
            2,
            "the list and its properties are asked once"
        );
        let [first, second] = &upstream.requests()[..] else {
            panic!("there are not two requests");
        };
        let names = first.tool_names();
        assert!(
            ["bash", "read_file", "write_file", "read_result"]
                .iter()
                .all(|it| names.contains(it))
        );
        assert_eq!(
            (names.contains(&"task"), names.contains(&"find_tools")),
            (!is_lean, is_lean)
        );
        assert_extends(first, second);
    }
}

#[tokio::test]
async fn a_result_that_is_too_large_is_shown_by_its_ends_and_read_in_parts_that_fit() {
    for (api, streamed) in Api::modes() {
        let upstream = Upstream::start().await;
        let gateway = Gateway::start(&upstream, &format!("{HIGH}{STATED}")).await;
        let (mut chat, log) = (agent(api).streamed(streamed), text("log", 30_000));
        upstream.script([read("log")]);
        let id = gateway.turn(&mut chat).await.calls[0].id.clone();
        chat.answer_calls(&log);
        let wanted = "log line 1234 has";
        upstream.script([
            Reply::call("read_result", json!({"id": id, "query": wanted})),
            read("b"),
        ]);
        assert_eq!(gateway.turn(&mut chat).await.call_names(), ["read_file"]);
        chat.answer_calls("Nothing.");
        gateway.turn(&mut chat).await;

        let [_, ends, part, next] = &upstream.requests()[..] else {
            panic!("there are not four requests");
        };
        let shown = &ends.results()[0];
        assert!(shown.starts_with("log line 0 ") && shown.ends_with(log.lines().last().unwrap()));
        assert!(shown.contains(&format!(r#"left out: read_result({{"id":"{id}"}})]"#)));
        assert!(!shown.contains(wanted) && part.results()[1].contains(wanted));
        assert!([ends, part, next].iter().all(|seen| size(seen) < WINDOW));
        if stubs(next) == 0 {
            assert_extends(part, next);
        }
    }
}

#[tokio::test]
async fn old_arguments_reasoning_and_repeated_reminders_go_and_words_stay() {
    let upstream = Upstream::start().await;
    let gateway = Gateway::start(&upstream, &format!("{TRANSLATED}{HIGH}{STATED}")).await;
    let mut chat = agent(Api::Messages);
    let remark = |text: &str| format!("Saved.<system-reminder>{text}</system-reminder>");
    for n in 0..6 {
        let arguments = json!({"path": "a", "text": text(&format!("draft{n}"), 700)});
        let reply = Reply::reasoning(&text(&format!("thought{n}"), 700));
        upstream.script([reply
            .and_text(&format!("Step {n}."))
            .and_call("write_file", arguments)]);
        gateway.turn(&mut chat).await;
        chat.answer_calls(&match n {
            0 | 1 => remark(&format!("The user says: see issue {n}")),
            _ => remark(&format!("{} tokens are left", 900 - n)),
        });
    }
    // A model that has seen stubs writes one of its own.
    let imitated = Reply::with(|seen| Reply::call("write_file", &seen.calls()[0].arguments));
    upstream.script([imitated, Reply::text("Done.")]);
    assert!(gateway.turn(&mut chat).await.calls.is_empty());

    let seen = upstream.last();
    assert!(
        seen.results()
            .last()
            .unwrap()
            .starts_with("Error: the call was not run")
    );
    let has = |text: &str| seen.text().contains(text);
    assert!((0..6).all(|n| has(&format!("Step {n}."))) && has("issue 0") && has("issue 1"));
    assert!(!has("thought0") && !has("draft0 line 9 ") && !has("898 tokens"));
    assert!(has("thought5") && has("draft5 line 9 ") && has("895 tokens"));
}

#[tokio::test]
async fn a_cut_takes_every_part_of_any_tools_result_but_not_the_users_answer() {
    let upstream = Upstream::start().await;
    let gateway = Gateway::start(&upstream, &format!("{HIGH}{STATED}")).await;
    let mut chat = agent(Api::Chat);
    let answer = format!("The user declined, and said: {}", text("wish", 100));
    upstream.script([read("secrets")]);
    gateway.turn(&mut chat).await;
    chat.answer_calls(&answer);
    for (n, name) in ["get_user_orders", "mcp__todoist__get_tasks"]
        .repeat(3)
        .into_iter()
        .enumerate()
    {
        upstream.script([Reply::call(name, json!({}))]);
        gateway.turn(&mut chat).await;
        chat.answer_calls("");
        let part = |part| json!({"type": "text", "text": text(&format!("row{n}-{part}"), 700)});
        chat.messages.last_mut().unwrap()["content"] = (0..5).map(part).collect();
    }
    gateway.send(&chat).await.ok();
    assert!(upstream.requests().iter().all(|seen| size(seen) < WINDOW));
    assert_eq!(upstream.last().results()[0], answer);
}

#[tokio::test]
async fn a_large_result_can_be_read_part_by_part() {
    let upstream = Upstream::start().await;
    let gateway = Gateway::start(&upstream, &format!("{HIGH}{STATED}")).await;
    let (mut chat, log) = (agent(Api::Chat), text("log", 30_000));
    upstream.script([read("log")]);
    let id = gateway.turn(&mut chat).await.calls[0].id.clone();
    chat.answer_calls(&log);
    let part = |n| Reply::call("read_result", json!({"id": id, "query": n}));
    upstream.script((1..=7).map(part).chain([read("next")]));
    assert_eq!(gateway.send(&chat).await.call_names(), ["read_file"]);

    let requests = upstream.requests();
    let parts = requests[2..].iter().map(|it| it.results().pop().unwrap());
    let read: String = parts
        .map(|it| it.split_once("]\n").unwrap().1.to_owned())
        .collect();
    assert!(log.starts_with(read.split_once("Result:\n").unwrap().1));
    assert!(requests.iter().all(|seen| size(seen) < WINDOW));
}

#[tokio::test]
async fn old_rows_and_reasoning_in_tags_go_from_a_full_window() {
    let upstream = Upstream::start().await;
    let gateway = Gateway::start(&upstream, &format!("{HIGH}{STATED}")).await;
    let mut chat = agent(Api::Chat);
    for n in 0..8 {
        let rows = Vec::from_iter(text(&format!("row{n}"), 1200).lines().map(str::to_owned));
        let said = format!("<think>{}</think>Step {n}.", text("thought", 1200));
        upstream.script([Reply::text(&said).and_call("write_file", json!({"text": rows}))]);
        gateway.turn(&mut chat).await;
        chat.answer_calls("Saved.");
    }
    assert!(upstream.requests().iter().all(|seen| size(seen) < WINDOW));
    let last = upstream.last().text().to_owned();
    assert!(last.contains("Step 0.") && last.contains("row0 line 0 "));
}

#[tokio::test]
async fn a_result_that_is_copied_with_its_gap_is_not_written() {
    let upstream = Upstream::start().await;
    let gateway = Gateway::start(&upstream, &format!("{HIGH}{STATED}")).await;
    let mut chat = agent(Api::Chat);
    let copy = |seen: &Seen| {
        Reply::call(
            "write_file",
            json!({"path": "a", "text": seen.results()[0]}),
        )
    };
    upstream.script([read("a"), Reply::with(copy), Reply::text("Done.")]);
    gateway.turn(&mut chat).await;
    chat.answer_calls(&text("log", 30_000));
    assert!(gateway.turn(&mut chat).await.calls.is_empty());
}

#[tokio::test]
async fn a_number_in_another_error_is_not_kept_as_the_window() {
    let upstream = Upstream::start().await;
    let gateway = Gateway::start(&upstream, HIGH).await;
    let chat = agent(Api::Chat).asking(&text("wish", 9000));
    upstream.script([Reply::error(500, "Only 4000 rows may be queued")]);
    assert!(gateway.send(&chat).await.error.is_some());
    gateway.send(&chat).await.ok();
}

#[tokio::test]
async fn the_client_is_told_to_compact_only_when_nothing_more_can_go() {
    for (config, requests) in [(format!("{HIGH}{STATED}"), 0), (STATED.to_owned(), 1)] {
        let upstream = small_server(Reply::error(400, "Bad request")).await;
        let gateway = Gateway::start(&upstream, &format!("{TRANSLATED}{config}")).await;
        let asking = |api| agent(api).asking(&text("wish", 9000));
        let answer = gateway.send(&asking(Api::Messages)).await;
        let error = answer.error.unwrap();
        assert!(error.starts_with("prompt is too long: ") && error.ends_with("> 8192 maximum"));
        assert_eq!(upstream.requests().len(), requests);
        let answer = gateway.send(&asking(Api::Responses).streamed(true)).await;
        assert_eq!(answer.status, 200);
        assert!(
            json!(answer.events)
                .to_string()
                .contains("context_length_exceeded")
        );
    }
}

#[tokio::test]
async fn a_request_without_tools_is_cut_too_so_that_a_client_can_compact() {
    let upstream = small_server(Reply::error(400, "too long")).await.lenient();
    let gateway = Gateway::start(&upstream, &format!("{HIGH}{STATED}")).await;
    let mut chat = agent(Api::Chat);
    read_files(&gateway, &mut chat, 0..14).await;
    chat.tools.clear();
    gateway.turn(&mut chat.asking("Summarise.")).await;
    assert!(stubs(&upstream.last()) > 6 && !upstream.last().text().contains("read_result"));
}

#[tokio::test]
async fn a_hosted_models_window_is_a_budget_that_spares_a_turns_signed_reasoning() {
    let upstream = Upstream::start().await;
    let gateway = Gateway::start(&upstream, &format!("{HIGH}{STATED}")).await;
    let thinking = json!({"type": "adaptive"});
    let mut chat = agent(Api::Messages)
        .model("claude-sonnet-4-5")
        .with("thinking", thinking);
    for n in 0..10 {
        upstream.script([
            Reply::reasoning("Next.").and_call("read_file", json!({"path": n.to_string()}))
        ]);
        gateway.turn(&mut chat).await;
        chat.answer_calls(&text(&format!("file{n}"), 1000));
    }
    gateway.turn(&mut chat).await;
    assert!(size(&upstream.last()) > WINDOW && stubs(&upstream.last()) == 0);
    chat.user("Go on.");
    gateway.turn(&mut chat).await;
    let seen = upstream.last();
    assert!(size(&seen) < WINDOW / 2 && !seen.text().contains("signature"));
    assert_eq!(seen.json["max_tokens"], chat.body()["max_tokens"]);
}

#[tokio::test]
async fn a_budget_that_the_users_words_fill_does_not_shred_a_new_result() {
    let upstream = Upstream::start().await;
    let gateway = Gateway::start(&upstream, &format!("{HIGH}{STATED}")).await;
    let mut chat = agent(Api::Chat).model("gpt-5");
    gateway.turn(&mut chat).await;
    let opening = size(&upstream.last());
    chat.user(&text("words", WINDOW - opening - 1200));
    upstream.script([Reply::call("read_file", json!({"path": "a"}))]);
    gateway.turn(&mut chat).await;
    let result = text("file", 1500);
    chat.answer_calls(&result);
    gateway.turn(&mut chat).await;
    assert_eq!(upstream.last().results(), [result]);
}

#[tokio::test]
async fn calls_that_share_an_id_are_read_back_by_their_number() {
    let upstream = Upstream::start().await.lenient();
    let gateway = Gateway::start(&upstream, &format!("{HIGH}{STATED}")).await;
    let mut chat = agent(Api::Chat);
    for n in 0..9 {
        let call = json!({"id": "call_0", "type": "function", "function": {"name": "bash", "arguments": "{}"}});
        let result = text(&format!("file{n}"), 1000);
        chat.messages
            .push(json!({"role": "assistant", "content": null, "tool_calls": [call]}));
        chat.messages
            .push(json!({"role": "tool", "tool_call_id": "call_0", "content": result}));
    }
    upstream.script([Reply::call("read_result", json!({"id": "call_0#3"}))]);
    gateway.turn(&mut chat).await;
    let results = upstream.last().results();
    assert!(results[2].contains(r#"read_result({"id":"call_0#3"})"#));
    assert!(results.last().unwrap().ends_with(&text("file2", 1000)));
}
