//! Which tools are selected.

use serde_json::{Value, json};

use crate::opening::agent;
use crate::scenes::*;
use crate::support::{Api, Conversation, Gateway, Reply, Upstream, list, string, tools};

fn retrieval(settings: &str) -> String {
    format!("tool_compression: {{level: high, semantic_retrieval: {{{settings}}}}}")
}

fn asking(question: &str) -> Conversation {
    Conversation::new(Api::Chat, tools::catalog()).asking(question)
}

async fn offered(yaml: &str, chat: &Conversation) -> Vec<String> {
    let (upstream, gateway) = start(yaml).await;
    gateway.send(chat).await.ok();
    listed(&upstream.last())
        .into_iter()
        .map(str::to_owned)
        .collect()
}

async fn directory(yaml: &str, chat: &Conversation) -> String {
    let (upstream, gateway) = start(yaml).await;
    gateway.send(chat).await.ok();
    string(&upstream.last().tool("find_tools")["description"]).to_owned()
}

#[tokio::test]
async fn count_budget_and_threshold_each_limit_the_selection() {
    let chat = asking(ASK_FORECAST);
    assert_eq!(offered(&retrieval("top_k: 1"), &chat).await, [FORECAST]);
    assert_eq!(
        offered(&retrieval("top_k: 30, similarity_threshold: 0"), &chat)
            .await
            .len(),
        30
    );
    assert!(
        offered(&retrieval("top_k: 30, similarity_threshold: 0.8"), &chat)
            .await
            .len()
            < 5
    );
    let small = offered(
        &retrieval("token_budget: 200, similarity_threshold: 0"),
        &chat,
    )
    .await;
    let large = offered(
        &retrieval("token_budget: 2000, similarity_threshold: 0"),
        &chat,
    )
    .await;
    assert!(small.iter().any(|name| name == FORECAST) && large.len() > 5 * small.len());
}

#[tokio::test]
async fn text_that_every_tool_repeats_is_sent_once_a_turn_and_crowds_out_no_pick() {
    const LEAD: &str = "This belongs to the forge, a service that hosts the code of many teams, keeps \
        its history, checks every change and publishes what passes to their customers.";
    let mut seen = Vec::new();
    for lead in ["", LEAD] {
        let mut chat = agent(Api::Chat, "Rerun the workflow and list the issues");
        chat.tools = tools::many(150);
        for tool in &mut chat.tools {
            let description = &mut tool["function"]["description"];
            *description = format!("{lead} {}", string(description)).trim().into();
        }
        let (upstream, gateway) = start(&retrieval("similarity_threshold: 0")).await;
        gateway.send(&chat).await.ok();
        seen.push(upstream.last().json["messages"].to_string());
    }
    let [plain, repeating] = [0, 1].map(|it| seen[it].matches("mcp__").count());
    // The text also sways the ranking a little, and tools differ in size.
    let is_as_many = 10 * repeating >= 9 * plain;
    assert!(plain > 5 && is_as_many, "{repeating} of {plain}");
    assert_eq!(seen[1].matches(LEAD).count(), 1);
    assert!(seen[1].contains("[Note 1A: This belongs") && seen[1].contains("See note 1A"));
}

#[tokio::test]
async fn core_listed_chosen_and_unknown_tools_are_always_offered() {
    let mut chat = asking(ASK_FORECAST).tool_choice(REFUND);
    chat.tools.extend([
        tools::bash(),
        json!({"type": "custom", "custom": {"name": "grammar"}}),
    ]);
    let (upstream, gateway) = start(&retrieval("top_k: 1, always_include: ['*PLAY_TRACK']")).await;
    gateway.send(&chat).await.ok();
    let seen = upstream.last();
    assert!(
        ["bash", PLAY, FORECAST, REFUND]
            .iter()
            .all(|name| seen.tool_names().contains(name))
    );
    assert!(seen.tools().contains(&chat.tools[81]));
    assert_eq!(seen.tools().len(), 7);
}

#[tokio::test]
async fn ranking_reads_the_original_text_and_any_script_and_not_injected_blocks() {
    let yaml = "tool_compression: {level: high, semantic_retrieval: {top_k: 1}, \
        description_truncation: {tool_level: remove}}";
    let extra = [
        tools::described("x1", "Does a job. It waters the orchids.", "a"),
        tools::described("x2", "查询火车票余票", "a"),
    ];
    let reminded =
        format!("<system-reminder>{ASK_REFUND} {ASK_REFUND}</system-reminder>{ASK_PLAY}");
    for (question, expected) in [
        ("water my orchids", "x1"),
        ("帮我查一下余票", "x2"),
        (&reminded, PLAY),
    ] {
        let mut chat = asking(question);
        chat.tools.extend(extra.clone());
        assert_eq!(offered(yaml, &chat).await, [expected]);
    }
}

#[tokio::test]
async fn a_follow_up_is_ranked_with_the_turns_before_it() {
    let mut chat = asking(ASK_FORECAST);
    chat.assistant("Sunny.");
    chat.user("And in Rome?");
    let yaml =
        "tool_compression: {level: high, cache_placement: false, semantic_retrieval: {top_k: 2}}";
    assert!(
        offered(yaml, &chat)
            .await
            .iter()
            .any(|name| name == FORECAST)
    );
}

#[tokio::test]
async fn a_turn_that_only_agrees_is_ranked_with_the_models_last_words() {
    const ASK_ELSE: &str = "No, play a quiet jazz song on the speakers.";
    let (upstream, gateway) = start(HIGH).await;
    for api in [Api::Chat, Api::Responses, Api::Messages] {
        for (answer, is_offered) in [("Yes, please.", true), (ASK_ELSE, false)] {
            let mut chat = forecast_chat(api, false);
            upstream.script([Reply::text("It will pour. Shall I refund the charge?")]);
            gateway.turn(&mut chat).await;
            assert!(!listed(&upstream.last()).contains(&REFUND));
            chat.user(answer);
            gateway.turn(&mut chat).await;
            assert_eq!(is_late(&upstream.last(), REFUND), is_offered, "{answer}");
        }
    }
}

#[tokio::test]
async fn usage_counts_for_its_own_caller_as_far_as_its_weight_says() {
    for (weight, counts) in [(0.9, true), (0.0, false)] {
        let (upstream, gateway) =
            start(&retrieval(&format!("top_k: 2, frequency_weight: {weight}"))).await;
        upstream.script([Reply::call(REFUND, refund_arguments())]);
        gateway
            .send(&asking(ASK_REFUND).header("authorization", "Bearer a"))
            .await
            .ok();
        for (caller, has_used_it) in [("Bearer a", true), ("Bearer b", false)] {
            gateway
                .send(&asking(ASK_FORECAST).header("authorization", caller))
                .await
                .ok();
            assert_eq!(
                listed(&upstream.last()).contains(&REFUND),
                counts && has_used_it
            );
            assert!(
                listed(&upstream.last()).contains(&FORECAST),
                "an unused tool is not pushed out"
            );
        }
    }
}

#[tokio::test]
async fn a_catalogue_too_small_to_gain_is_left_whole() {
    let (upstream, gateway) = start(HIGH).await;
    gateway
        .send(&Conversation::new(Api::Chat, tools::many(8)).asking("hi"))
        .await
        .ok();
    assert_eq!(
        (
            upstream.last().tools().len(),
            listed(&upstream.last()).len()
        ),
        (8, 8)
    );
}

#[tokio::test]
async fn the_directory_groups_by_namespace_and_keeps_to_its_budget() {
    let grouping = |settings: &str| {
        format!("tool_compression: {{level: high, namespace_grouping: {{{settings}}}}}")
    };
    let chat = asking("hi");
    let grouped = directory(HIGH, &chat).await;
    assert!(
        grouped.contains("mcp__billing__*")
            && grouped.contains("refund_payment")
            && !grouped.contains(REFUND)
    );
    for settings in ["enabled: false", "min_tools_for_grouping: 100"] {
        assert!(
            directory(
                &grouping(&format!("{settings}, index_token_budget: 2000")),
                &chat
            )
            .await
            .contains(REFUND)
        );
    }
    assert!(
        directory(
            &grouping("namespace_mappings: {money: ['*billing*']}"),
            &chat
        )
        .await
        .contains("money")
    );
    assert!(
        directory(&grouping("index_token_budget: 80"), &chat)
            .await
            .len()
            < grouped.len() / 2
    );
}

#[tokio::test]
async fn five_thousand_tools_fit_and_the_last_is_still_found() {
    let (upstream, gateway) = start(HIGH).await;
    let (tools, last) = (tools::many(5000), "mcp__repo63__rerun_workflow");
    upstream.script([
        find(last),
        Reply::call("call_tool", wrapped(last, json!({"run_id": 1}))),
    ]);
    let answer = gateway
        .send(&Conversation::new(Api::Chat, tools).asking(ASK_FORECAST))
        .await;
    assert_eq!(answer.call().0, last);
    let (sent, _) = answer
        .header("x-toolgate-tokens")
        .unwrap()
        .split_once('/')
        .unwrap();
    assert!(sent.parse::<u32>().unwrap() < 15_000, "{sent}");
}

#[tokio::test]
async fn a_providers_limit_on_tools_holds_at_every_level_and_turn() {
    for settings in [
        "level: medium",
        "level: high, late_tools: append",
        "level: high, semantic_retrieval: {enabled: false}",
    ] {
        let (upstream, gateway) = start(&format!(
            "tool_compression: {{{settings}, provider_overrides: {{main: {{max_tools: 6}}}}}}"
        ))
        .await;
        let mut chat = Conversation::new(Api::Chat, tools::many(200));
        for (question, needed) in [
            ("thanks", ""),
            (ASK_FORECAST, "get_forecast"),
            (ASK_REFUND, "refund_payment"),
        ] {
            chat.user(question);
            gateway.turn(&mut chat).await;
            let seen = upstream.last();
            assert!(
                (1..=6).contains(&seen.tools().len()),
                "{settings}: {:?}",
                seen.tool_names()
            );
            assert!(
                listed(&seen).concat().contains(needed)
                    || seen.texts("user").concat().contains(needed),
                "{settings}"
            );
        }
    }
}

#[tokio::test]
async fn with_no_match_there_is_neither_an_empty_list_nor_a_choice_without_tools() {
    let (upstream, gateway) =
        start("tool_compression: {level: high, progressive_disclosure: false}").await;
    for api in Api::ALL {
        let chat = Conversation::new(api, tools::catalog()).asking("xyzzy");
        gateway.send(&chat.clone().tool_choice("auto")).await.ok();
        assert_eq!(
            (
                upstream.last().json.get("tools"),
                upstream.last().json.get("tool_choice")
            ),
            (None, None)
        );
        gateway.send(&chat.tool_choice("required")).await.ok();
        assert!((1..=20).contains(&upstream.last().tools().len()));
    }
}

/// Embeds any text about refunds or regret on one axis, and the rest on another.
fn embeddings() -> Reply {
    Reply::with(|seen| {
        let vector = |text: &Value| {
            if ["efund", "regret"]
                .iter()
                .any(|it| string(text).contains(it))
            {
                [1, 0]
            } else {
                [0, 1]
            }
        };
        let data = list(&seen.json["input"])
            .iter()
            .enumerate()
            .map(|(index, text)| json!({"index": index, "embedding": vector(text)}));
        Reply::json(200, &json!({"data": data.collect::<Vec<_>>()}))
    })
}

#[tokio::test]
async fn an_embeddings_endpoint_adds_meaning_and_is_asked_about_each_tool_once() {
    let embedder = Upstream::start().await;
    embedder.otherwise(embeddings());
    let (upstream, gateway) = start(&retrieval(&format!(
        "top_k: 1, embedding_model: e, embedding_url: '{}'",
        embedder.url()
    )))
    .await;
    let embedded = || {
        embedder
            .requests()
            .iter()
            .map(|seen| list(&seen.json["input"]).len())
            .sum::<usize>()
    };
    let mut chat = asking("Can you undo what I regret?");
    gateway.turn(&mut chat).await;
    assert_eq!(listed(&upstream.last()), [REFUND]);
    let before = embedded();
    chat.tools.push(tools::clock());
    chat.user("Thanks");
    gateway.turn(&mut chat).await;
    assert!(
        before > 80 && embedded() - before < 5,
        "{before} and then {}",
        embedded()
    );
}

#[tokio::test]
async fn a_silent_embedder_leaves_ranking_to_the_words() {
    let embedder = Upstream::start().await;
    embedder.otherwise(Reply::stall());
    let settings = format!(
        "top_k: 1, embedding_model: e, embedding_wait: 100ms, embedding_url: '{}'",
        embedder.url()
    );
    let (upstream, gateway) = start(&retrieval(&settings)).await;
    gateway.send(&asking(ASK_FORECAST)).await.ok();
    assert_eq!(listed(&upstream.last()), [FORECAST]);
    assert_eq!(
        gateway
            .metric("toolgate_failed_open_total", &[("component", "embedder")])
            .await,
        1.0
    );
}

#[tokio::test]
#[ignore = "needs MiniLM, which it downloads once"]
async fn minilm_finds_a_tool_that_shares_no_word_with_the_request() {
    let source = toolgate_embed::Source::MiniLm { folder: None };
    drop(crate::support::client());
    toolgate_embed::Embedder::start(source, reqwest::Client::new())
        .settled()
        .await
        .unwrap();
    let cache = std::env::var("TOOLGATE_CACHE_DIR")
        .map_or_else(|_| dirs::cache_dir().unwrap().join("toolgate"), Into::into);

    let (upstream, chat) = (
        Upstream::start().await,
        asking("I keep sneezing, is it hay fever season?"),
    );
    let yaml = retrieval("top_k: 3, embedding_model: builtin-minilm, embedding_wait: 50s");
    let gateway = Gateway::builder()
        .upstream(&upstream)
        .env("TOOLGATE_CACHE_DIR", cache.to_str().unwrap())
        .start(&yaml)
        .await;
    gateway.send(&chat).await.ok();
    let pollen = "mcp__weather__get_pollen";
    assert!(
        listed(&upstream.last()).contains(&pollen),
        "{:?}",
        upstream.last().tool_names()
    );
    assert!(
        offered(&retrieval("top_k: 3"), &chat)
            .await
            .iter()
            .all(|name| name != pollen)
    );
    assert_eq!(gateway.get("/readyz").send().await.unwrap().status(), 200);
}

#[tokio::test]
async fn a_tool_brings_the_one_that_lists_its_ids() {
    let mut chat = asking("Rinse the beaker.");
    chat.tools.extend([
        tools::described("rinse_beaker", "Rinses a beaker.", "shelf_id"),
        tools::described("list_shelf", "Gives what is stocked.", ""),
    ]);
    let offered = offered(HIGH, &chat).await;
    assert!(offered.iter().any(|it| it == "list_shelf"), "{offered:?}");
}

#[tokio::test]
async fn a_tool_brings_the_one_that_its_callers_conversations_called_before_it() {
    let (upstream, gateway) =
        start(&retrieval("frequency_weight: 0, similarity_threshold: 0.3")).await;
    let of = |caller: &str, question: &str| asking(question).header("authorization", caller);
    let brings_play = async |caller: &str| {
        gateway.send(&of(caller, ASK_REFUND)).await.ok();
        listed(&upstream.last()).contains(&PLAY) || is_late(&upstream.last(), PLAY)
    };
    for (question, is_habit) in [("Do the first chore.", false), ("Do the second.", true)] {
        let mut chat = of("Bearer a", question);
        let play = Reply::call(PLAY, json!({"title": "Aria"}));
        upstream.script([find(PLAY), play, find(REFUND), call_refund()]);
        gateway.turn(&mut chat).await;
        chat.answer_calls("ok");
        gateway.turn(&mut chat).await;
        assert_eq!(brings_play("Bearer a").await, is_habit);
    }
    assert!(!brings_play("Bearer b").await);
}
