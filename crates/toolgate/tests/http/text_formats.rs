//! Models that read and write tools as text, and the canonical rewrite.

use serde_json::{Value, json};

use crate::scenes::*;
use crate::support::{
    Api, Conversation, Finish, Gate, Reply, Seen, assert_extends, list, string, tools,
};

const LS: &str =
    "<tool_call>\n{\"name\": \"bash\", \"arguments\": {\"command\": \"ls\"}}\n</tool_call>";
const CUT: &str = "<tool_call>\n{\"name\": \"bash\", \"arguments\": {\"command\": \"rm /srv/a";

fn group(settings: &str) -> String {
    format!("model_groups: {{small: {{models: ['*'], {settings}}}}}\n")
}

fn xml() -> String {
    group(
        "tool_format: xml_tools, sampling: {temperature: 0.1, \
         chat_template_kwargs: {enable_thinking: false}}",
    )
}

fn chat(streamed: bool) -> Conversation {
    Conversation::new(Api::Chat, [tools::bash(), tools::weather(), tools::clock()])
        .streamed(streamed)
        .asking("List the files.")
}

fn block(name: &str, arguments: Value) -> String {
    format!("<tool_call>{}</tool_call>", wrapped(name, arguments))
}

/// The tools as the model reads them, in either text format.
fn shown(seen: &Seen) -> String {
    list(&seen.json["chat_template_kwargs"]["xml_tools"])
        .iter()
        .map(string)
        .collect::<Vec<_>>()
        .join("\n")
        + &seen.system()
}

#[tokio::test]
async fn a_call_in_text_becomes_a_call_and_goes_back_as_text() {
    let (upstream, gateway) = start(&xml()).await;
    for streamed in [false, true] {
        let mut chat = chat(streamed)
            .with("temperature", 0.7)
            .with("chat_template_kwargs", json!({"own": 1}));
        chat.messages[0]["content"] = json!([{"type": "text", "text": "List the files."}]);
        upstream.script([Reply::text(&format!("\n{LS}\n{LS}"))]);
        let answer = gateway.turn(&mut chat).await;
        assert_eq!(
            (answer.call_names(), &*answer.text, answer.finish),
            (vec!["bash", "bash"], "", Some(Finish::Calls))
        );
        assert_ne!(answer.calls[0].id, answer.calls[1].id);
        chat.answer_calls("a.txt");
        gateway.turn(&mut chat).await;

        let [first, second] = latest(&upstream);
        let kwargs = &first.json["chat_template_kwargs"];
        assert_eq!(
            (first.json.get("tools"), &first.json["temperature"]),
            (None, &json!(0.7))
        );
        assert_eq!(
            (
                &kwargs["own"],
                &kwargs["enable_thinking"],
                list(&kwargs["xml_tools"]).len()
            ),
            (&json!(1), &json!(false), 3)
        );
        assert_eq!(second.json["messages"][0]["content"], "List the files.");
        assert_eq!(
            second.json["messages"][1],
            json!({"role": "assistant", "content": format!("{LS}\n{LS}")})
        );
        assert_eq!(
            second.texts("user")[1],
            ["<tool_response>\na.txt\n</tool_response>"; 2].join("\n")
        );
        assert_extends(&first, &second);
    }
}

#[tokio::test]
async fn the_prompt_format_writes_tools_into_the_system_message_and_results_as_user_text() {
    let (upstream, gateway) = start(&group("tool_format: prompt, wrap_tool_results: false")).await;
    for mut chat in [chat(true), chat(true).system("Be brief.")] {
        upstream.script([Reply::text(LS)]);
        assert_eq!(
            gateway.turn(&mut chat).await.call(),
            ("bash", json!({"command": "ls"}))
        );
        chat.answer_calls("a.txt");
        gateway.turn(&mut chat).await;
        let seen = upstream.last();
        assert!(seen.system().contains("get_weather") && seen.json.get("tools").is_none());
        assert_eq!(
            (seen.messages().len(), seen.texts("user")[1].as_str()),
            (4, "a.txt")
        );
    }
}

#[tokio::test]
async fn each_dialect_is_read_and_typed_by_the_clients_schema() {
    let (upstream, gateway) = start(&group("tool_format: xml_tools, mend: false")).await;
    let qwen = |n: &str| {
        format!(
            "<tool_call><function=bash><parameter=command>\n0042\n\
             </parameter><parameter=timeout_seconds>{n}</parameter></function></tool_call>"
        )
    };
    let glm = "<tool_call>bash<arg_key>command</arg_key><arg_value>  \
        x</arg_value><arg_key>timeout_seconds</arg_key><arg_value>7</arg_value></tool_call>";
    let cases = [
        (
            qwen("9007199254740993"),
            json!({"command": "0042", "timeout_seconds": 9_007_199_254_740_993_u64}),
            "",
        ),
        (
            qwen("many"),
            json!({"command": "0042", "timeout_seconds": "many"}),
            "",
        ),
        (
            glm.to_owned(),
            json!({"command": "  x", "timeout_seconds": 7}),
            "",
        ),
        (
            block("bash", json!({"command": "x</tool_call>y"})),
            json!({"command": "x</tool_call>y"}),
            "",
        ),
        (block("get_time", json!({})), json!({}), ""),
        (
            format!("<think>{LS}</think>{LS}"),
            json!({"command": "ls"}),
            "<think>",
        ),
        (
            format!("Sure.{LS} Done."),
            json!({"command": "ls"}),
            "Done.",
        ),
    ];
    for (reply, arguments, kept) in cases {
        for streamed in [false, true] {
            upstream.script([Reply::text(&reply)]);
            let answer = gateway.send(&chat(streamed)).await;
            assert_eq!(answer.call().1, arguments, "{reply}");
            assert!(answer.text.contains(kept), "{reply}: {}", answer.text);
        }
    }
}

#[tokio::test]
async fn what_is_not_a_call_stays_text() {
    let (upstream, gateway) = start(&group("tool_format: xml_tools, mend: false")).await;
    for text in [
        format!("```\n{LS}\n```"),
        format!("<think>{LS}</think>"),
        "a <tool".into(),
        "<tool_call>???</tool_call>".into(),
    ] {
        for streamed in [false, true] {
            upstream.script([Reply::text(&text)]);
            let answer = gateway.send(&chat(streamed)).await;
            assert_eq!(
                (&answer.text, answer.calls.len(), answer.finish),
                (&text, 0, Some(Finish::Stop))
            );
        }
    }
    assert_eq!(
        gateway
            .metric("toolgate_calls_in_reasoning_total", &[])
            .await,
        2.0
    );
}

#[tokio::test]
async fn a_call_that_is_only_in_the_reasoning_is_recovered_on_request() {
    let (upstream, gateway) =
        start(&group("tool_format: xml_tools, calls_in_reasoning: true")).await;
    for streamed in [false, true] {
        for reply in [
            Reply::text(&format!("<think>{LS}</think>")),
            Reply::reasoning(LS),
        ] {
            upstream.script([reply]);
            assert_eq!(gateway.send(&chat(streamed)).await.call_names(), ["bash"]);
        }
    }
}

#[tokio::test]
async fn text_before_a_possible_tag_streams_at_once() {
    let ((upstream, gateway), gate) = (start(&xml()).await, Gate::default());
    upstream.script([Reply::text("One moment.<to")
        .and_wait(&gate)
        .and_text(&LS[3..])]);
    let mut live = gateway.open(&chat(true)).await;
    assert_eq!(live.until_text("One moment.").await.text, "One moment.");
    gate.open();
    assert_eq!(live.finish().await.call_names(), ["bash"]);
}

#[tokio::test]
async fn with_no_tools_nothing_is_added_or_parsed_but_sampling_applies() {
    let (upstream, gateway) = start(&xml()).await;
    for chat in [
        Conversation::new(Api::Chat, []).asking("hi"),
        chat(false).tool_choice("none"),
    ] {
        upstream.script([Reply::text(LS)]);
        assert_eq!(gateway.send(&chat).await.text, LS);
        assert_eq!(
            upstream.last().json["chat_template_kwargs"],
            json!({"enable_thinking": false})
        );
        assert_eq!(upstream.last().json.get("tool_choice"), None);
    }
}

#[tokio::test]
async fn a_required_named_or_single_call_keeps_its_meaning() {
    let (upstream, gateway) = start(&xml()).await;
    let time = block("get_time", json!({}));
    for streamed in [false, true] {
        for (chat, replies, expected) in [
            (
                chat(streamed).tool_choice("required"),
                vec!["No.", LS],
                "bash",
            ),
            (
                chat(streamed).tool_choice("get_time"),
                vec![LS, &time],
                "get_time",
            ),
            (
                chat(streamed).with("parallel_tool_calls", false),
                vec![&format!("{LS}{time}")],
                "bash",
            ),
        ] {
            upstream.script(replies.into_iter().map(Reply::text));
            assert_eq!(gateway.send(&chat).await.call_names(), [expected]);
        }
    }
    assert!(upstream.requests()[0].texts("user")[0].contains("must answer with a <tool_call>"));
}

#[tokio::test]
async fn a_broken_call_goes_back_to_the_model_and_is_never_completed() {
    for streamed in [false, true] {
        let (upstream, gateway) =
            start(&group("tool_format: xml_tools, broken_call_retries: 1")).await;
        upstream.script([Reply::text(CUT).finish(Finish::Length), Reply::text(LS)]);
        let answer = gateway.send(&chat(streamed)).await;
        assert_eq!(
            (answer.call(), &*answer.text),
            (("bash", json!({"command": "ls"})), "")
        );
        assert_eq!(upstream.last().texts("assistant"), [CUT]);
        let told = upstream.last().texts("user").pop().unwrap();
        let (result, remark) = told.split_once("</tool_response>").unwrap();
        assert!(result.contains("was not run") && remark.contains("<tool_call>"));

        upstream.otherwise(Reply::text(CUT).finish(Finish::Length));
        let answer = gateway.send(&chat(streamed)).await;
        assert_eq!(
            (&*answer.text, answer.calls.len(), answer.finish),
            (CUT, 0, Some(Finish::Length))
        );
        assert_eq!(upstream.requests().len(), 4);
    }
}

#[tokio::test]
async fn each_choice_has_a_parser_of_its_own() {
    let (upstream, gateway) = start(&xml()).await;
    let chunk = |index: usize, text: &str, reason| {
        format!(
            "data: {}\n\n",
            json!({"id": "c", "choices": [{"index": index, "delta": {"content": text}, "finish_reason": reason}]})
        )
    };
    let chunks = [
        chunk(0, &LS[..20], None),
        chunk(1, "Hi", None),
        chunk(0, &LS[20..], Some("stop")),
        chunk(1, "!", Some("stop")),
    ];
    upstream.script([Reply::sse(chunks)]);
    let body = gateway
        .post("/v1/chat/completions")
        .json(&chat(true).with("n", 2).body())
        .send()
        .await
        .unwrap()
        .text()
        .await
        .unwrap();
    let chunks: Vec<Value> = body
        .lines()
        .filter_map(|line| serde_json::from_str(line.strip_prefix("data: ")?).ok())
        .collect();
    let of = |index: usize| {
        chunks
            .iter()
            .map(|it| &it["choices"][0])
            .filter(|it| it["index"] == index)
            .map(Value::to_string)
            .collect::<String>()
    };
    assert!(
        of(0).contains("\"bash\"") && of(0).contains("\"finish_reason\":\"tool_calls\""),
        "{body}"
    );
    assert!(
        of(1).contains("Hi") && of(1).contains("\"stop\"") && !of(1).contains("tool_calls"),
        "{body}"
    );
}

#[tokio::test]
async fn disclosure_works_in_text_without_a_wrapper() {
    for format in ["xml_tools", "prompt"] {
        let (upstream, gateway) = start(&(group(&format!("tool_format: {format}")) + HIGH)).await;
        let mut chat = forecast_chat(Api::Chat, true);
        upstream.script(
            [
                block("find_tools", json!({"names": [REFUND]})),
                block(REFUND, refund_arguments()),
            ]
            .map(|it| Reply::text(&it)),
        );
        assert_eq!(
            gateway.turn(&mut chat).await.call(),
            (REFUND, refund_arguments())
        );
        chat.answer_calls("ok");
        gateway.turn(&mut chat).await;
        chat.user(ASK_PLAY);
        gateway.turn(&mut chat).await;
        upstream
            .requests()
            .windows(2)
            .for_each(|pair| assert_extends(&pair[0], &pair[1]));
        let [first, .., last] = latest::<4>(&upstream);
        assert!(
            shown(&first) == shown(&last)
                && is_late(&last, PLAY)
                && !last.text().contains("call_tool")
        );
    }
}

#[tokio::test]
async fn a_schema_that_tools_share_is_stated_once_in_text() {
    let (upstream, gateway) = start(&xml()).await;
    let mut twin = tools::nested();
    twin["function"]["name"] = "ship_sample".into();
    gateway
        .send(&Conversation::new(Api::Chat, [tools::nested(), twin]).asking("hi"))
        .await
        .ok();
    assert_eq!(shown(&upstream.last()).matches("quantity").count(), 1);
}

const CANONICAL: &str =
    "tool_compression: {canonical_rewriting: {enabled: true, allowed_models: ['test-*']}}";

#[tokio::test]
async fn canonical_signatures_replace_schemas_and_calls_still_arrive_as_calls() {
    let (upstream, gateway) = start(CANONICAL).await;
    for (api, streamed) in Api::modes() {
        let mut chat = forecast_chat(api, streamed);
        chat.tools
            .extend([tools::nested(), tools::bash(), tools::strict()]);
        upstream.script([call_refund()]);
        assert_eq!(
            gateway.turn(&mut chat).await.call(),
            (REFUND, refund_arguments())
        );
        chat.answer_calls("ok");
        gateway.turn(&mut chat).await;
        let [first, second] = latest(&upstream);
        assert_eq!(first.tool_names(), ["bash", "call_tool", "transfer_money"]);
        let signatures = string(&first.tool("call_tool")["description"]);
        assert!(
            [&format!("{REFUND}("), "celsius", "quantity?", "99"]
                .iter()
                .all(|part| signatures.contains(*part)),
            "{signatures}"
        );
        assert_extends(&first, &second);
        assert_eq!(second.calls()[0].name, "call_tool");

        gateway
            .send(&forecast_chat(api, streamed).tool_choice(REFUND))
            .await
            .ok();
        gateway
            .send(&forecast_chat(api, streamed).model("another"))
            .await
            .ok();
        assert_eq!(
            latest::<2>(&upstream).map(|seen| seen.tools().len()),
            [2, 80]
        );
    }
}

#[tokio::test]
async fn canonical_signatures_work_in_both_text_formats() {
    for format in ["xml_tools", "prompt"] {
        let (upstream, gateway) =
            start(&(group(&format!("tool_format: {format}")) + CANONICAL)).await;
        upstream.script([Reply::text(&block(REFUND, refund_arguments()))]);
        assert_eq!(
            gateway
                .send(&forecast_chat(Api::Chat, false))
                .await
                .call()
                .0,
            REFUND
        );
        let shown = shown(&upstream.last());
        assert!(
            shown.contains(&format!("{REFUND}(payment_id")) && !shown.contains("\"properties\""),
            "{shown}"
        );
    }
}

#[tokio::test]
async fn a_rewrite_that_would_be_longer_is_not_made() {
    let (upstream, gateway) = start(CANONICAL).await;
    gateway
        .send(&Conversation::new(Api::Chat, [tools::clock()]).asking("hi"))
        .await
        .ok();
    assert_eq!(upstream.last().tool_names(), ["get_time"]);
}

#[tokio::test]
async fn max_keeps_a_parameters_stated_facts_and_drops_its_hints() {
    let (upstream, gateway) = start("").await;
    let texts = json!({
        "start": {"type": "string", "description": "The day on which it starts, in YYYY-MM-DD format."},
        "ticket": {"type": "string", "description": "The ticket that the work belongs to."},
    });
    let tool = tools::tool(
        "plan_work",
        "Plans work.",
        json!({"type": "object", "properties": texts}),
    );
    for (level, keeps_hints) in [("medium", true), ("max", false)] {
        gateway
            .send(
                &Conversation::new(Api::Chat, [tool.clone()])
                    .header("x-toolgate-level", level)
                    .asking("hi"),
            )
            .await
            .ok();
        assert!(upstream.last().text().contains("YYYY-MM-DD"));
        assert_eq!(upstream.last().text().contains("belongs"), keeps_hints);
    }
}

#[tokio::test]
async fn a_demand_for_a_call_stays_in_the_prefix_and_a_result_of_any_shape_is_shown() {
    let (upstream, gateway) = start(&xml()).await;
    let mut chat = chat(false).tool_choice("required");
    upstream.script([Reply::text(LS)]);
    gateway.turn(&mut chat).await;
    chat.set("tool_choice", "auto");
    chat.answer_calls("");
    for (content, shown) in [
        (json!({"k": 1}), r#"{"k":1}"#),
        (json!([{"type": "image_url"}]), "[image_url left out]"),
    ] {
        chat.messages[2]["content"] = content;
        gateway.send(&chat).await.ok();
        assert_extends(&upstream.requests()[0], &upstream.last());
        assert!(
            upstream.last().texts("user")[1].contains(shown)
                && !upstream.last().text().contains("toolgate")
        );
    }
}

#[tokio::test]
async fn a_model_that_keeps_calling_the_wrong_tool_has_its_text_delivered() {
    let (upstream, gateway) = start(&xml()).await;
    upstream.otherwise(Reply::text(LS));
    let answer = gateway.send(&chat(true).tool_choice("get_time")).await;
    assert_eq!((&*answer.text, answer.calls.len()), (LS, 0));
}
