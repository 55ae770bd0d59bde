//! The whole bill, its items and its prices, in the API and in `toolgate report`.

use rusqlite::{Connection, params};
use serde_json::{Value, json};
use toolgate_tokens::count_tokens;

use super::bill::{Provider, agent, bill, near};
use super::{filed, named, ok};
use crate::support::{Api, Conversation, Gateway, Output, Reply, Seen, Upstream, run_cli, tools};

const PRICED: &str = "prices: {test-model: {input: 2}}";

async fn report(gateway: &Gateway, yaml: &str, flags: &[&str]) -> Output {
    let file = ok(gateway.admin_get("/api/health")).await["store"]["location"].take();
    let launch = Gateway::builder().file("own.yaml", format!("{yaml}\nstate: {{path: {file}}}"));
    launch
        .run(&[&["report", "-c", "own.yaml"], flags].concat(), "")
        .await
}

fn amount(list: &Value, name: &str) -> f64 {
    named(list, name).map_or(0.0, |it| it["amount"].as_f64().unwrap())
}

fn total(list: &Value) -> f64 {
    list.as_array()
        .unwrap()
        .iter()
        .map(|it| it["amount"].as_f64().unwrap())
        .sum()
}

/// Two calls whose results differ tenfold in size, and an answer.
async fn work(gateway: &Gateway, upstream: &Upstream, provider: &Provider, api: Api) {
    let mut chat = agent(api).asking("Run mcp__weather__get_forecast and mcp__mail__send_email");
    for (tool, lines) in [
        ("mcp__weather__get_forecast", 400),
        ("mcp__mail__send_email", 40),
    ] {
        upstream.script([provider.answers(Reply::call(tool, json!({"city": "Oslo"})), false)]);
        gateway.turn(&mut chat).await;
        chat.answer_calls(&String::from_iter(
            (0..lines).map(|it| format!("{tool} says {it}\n")),
        ));
    }
    upstream.script([provider.answers(Reply::text("Done."), false)]);
    gateway.turn(&mut chat).await;
}

#[tokio::test]
async fn the_levers_add_up_to_the_saving_and_the_uses_to_the_bill() {
    for api in Api::ALL {
        let (upstream, provider) = (Upstream::start().await, Provider::default());
        let yaml = format!(
            "{PRICED}\ntool_compression: {{level: high, semantic_retrieval: {{top_k: 3}}}}"
        );
        let gateway = Gateway::start(&upstream, &yaml).await;
        upstream
            .script([provider.answers(Reply::call("find_tools", json!({"query": "email"})), true)]);
        work(&gateway, &upstream, &provider, api).await;
        let overview = bill(&gateway, 3).await;
        let bill = ok(gateway.admin_get("/api/bill")).await;
        let (whole, uses, levers) = (&bill["bill"]["whole"], &bill["spent_on"], &bill["levers"]);
        assert_eq!([&overview["whole"], &bill["total"]["whole"]], [whole; 2]);
        let output = 3.0 * 20.0 * 5.0;
        assert!(
            near(&whole["actual"], (provider.bill() + output) * 2e-6, 1e-7),
            "{bill}"
        );
        assert!(near(&whole["actual"], total(uses), 1e-6), "{bill}");
        assert!(
            near(&whole["baseline"], total(uses) + total(levers), 1e-6),
            "{bill}"
        );
        assert!(
            (amount(uses, "output") - output * 2e-6).abs() < 1e-9,
            "{bill}"
        );
        assert!(
            amount(levers, "definitions") > 0.0 && amount(levers, "hidden_rounds") < 0.0,
            "{bill}"
        );
        for used in ["definitions", "system", "arguments", "hidden_rounds"] {
            assert!(amount(uses, used) > 0.0, "{used}: {bill}");
        }
        let [long, short] = ["mcp__weather__get_forecast", "mcp__mail__send_email"]
            .map(|it| amount(&bill["results_by_tool"], it));
        assert!(short > 0.0 && long > 7.0 * short, "{bill}");
        assert!(
            near(&json!(long + short), amount(uses, "results"), 0.05 * long),
            "{bill}"
        );
        let metric = gateway
            .metric("toolgate_bill_spent_dollars_total", &[])
            .await;
        assert!(near(&whole["actual"], metric, 1e-6), "{metric}");
    }
}

#[tokio::test]
async fn a_model_with_no_price_stays_out_of_the_first_figure_until_it_gets_one() {
    let upstream = Upstream::start().await;
    let gateway = Gateway::start(&upstream, "").await;
    for (model, input) in [
        ("test-model", 1000),
        ("test-model", 1000),
        ("local", 900_000),
    ] {
        upstream.script([Reply::text("Hi").usage(input, 100, 0)]);
        let chat = Conversation::new(Api::Chat, []).model(model);
        gateway.send(&chat.asking("Hi")).await.ok();
    }
    for (prices, expected) in [
        ("", json!([3000.0, "input_tokens", "test-model", 1])),
        (PRICED, json!([0.006, "usd", null, 1])),
        (
            "prices: {test-model: {input: 2, output: 0}, local: {input: 1, output: 0}}",
            json!([0.904, "usd", null, 0]),
        ),
    ] {
        assert!(prices.is_empty() || gateway.reload(prices).await);
        let whole = bill(&gateway, 3).await["whole"].take();
        assert_eq!(
            json!([
                whole["actual"],
                whole["unit"],
                whole["model"],
                whole["left_out"]
            ]),
            expected
        );
        let bill = ok(gateway.admin_get("/api/bill")).await;
        assert_eq!(bill["by_caller"][0]["whole"], whole);
    }
}

#[tokio::test]
async fn a_rare_request_for_next_to_nothing_leaves_the_first_figure_to_the_local_model() {
    let upstream = Upstream::start().await;
    let gateway = Gateway::start(&upstream, PRICED).await;
    for model in ["local"; 10].into_iter().chain(["test-model"]) {
        upstream.script([Reply::text("Hi").usage(1000, 100, 0)]);
        let chat = Conversation::new(Api::Chat, []).model(model);
        gateway.send(&chat.asking("Hi")).await.ok();
    }
    let whole = bill(&gateway, 11).await["whole"].take();
    assert_eq!(
        json!([whole["model"], whole["left_out"]]),
        json!(["local", 1])
    );
}

#[tokio::test]
async fn the_costs_that_an_earlier_release_stored_are_read_beside_new_tokens() {
    let upstream = Upstream::start().await;
    let mut gateway = Gateway::start(&upstream, PRICED).await;
    let file = ok(gateway.admin_get("/api/health")).await["store"]["location"].take();
    let file = Connection::open(file.as_str().unwrap()).unwrap();
    let today = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs() as i64 / 86_400;
    let priced = [
        ("bill_requests", 2),
        ("bill_actual", 1_000_000),
        ("bill_baseline", 2_000_000),
        ("bill_actual_usd", 5_000_000),
        ("bill_baseline_usd", 10_000_000),
    ];
    let unpriced = [
        ("bill_requests", 1),
        ("bill_unpriced", 1),
        ("bill_actual", 3_000_000),
        ("bill_baseline", 3_000_000),
    ];
    for (table, step, row, sums) in [
        ("totals", 0, "", &priced[..]),
        ("bill", today, "\tretired", &priced),
        ("bill", today, "\ttest-model", &unpriced),
        ("shadow", today, "high", &priced),
        (
            "holdout",
            today,
            "1\t3\t0.1\thigh\tdefault",
            &[&priced[..], &[("conversations", 2)]].concat(),
        ),
    ] {
        for (name, amount) in sums {
            file.execute(
                "INSERT INTO sums VALUES (?1, ?2, ?3, ?4, ?5)",
                params![table, step, row, name, amount],
            )
            .unwrap();
        }
    }
    gateway.restart().await;
    upstream.script([Reply::text("Hi").usage(1000, 100, 0)]);
    gateway
        .send(&Conversation::new(Api::Chat, []).asking("Hi"))
        .await
        .ok();

    let overview = bill(&gateway, 1).await;
    assert_eq!(
        json!([
            overview["requests"],
            overview["actual"],
            overview["whole"]["baseline"]
        ]),
        json!([3, 0.007, 0.013])
    );
    let bill = ok(gateway.admin_get("/api/bill?days=2")).await;
    assert_eq!(
        json!([bill["total"]["requests"], bill["total"]["whole"]["actual"]]),
        json!([4, 0.014])
    );
    assert!(
        near(&json!(amount(&bill["spent_on"], "unitemised")), 0.011, 1e-9),
        "{bill}"
    );
    assert_eq!(
        json!([bill["shadow"][0]["ratio"], bill["shadow"][0]["is_current"]]),
        json!([0.5, false])
    );
    assert_eq!(bill["holdout"][0]["cost"]["held_out"], 0.0025);
}

#[tokio::test]
async fn the_report_fits_a_screen_and_ends_with_what_would_save_most() {
    let (upstream, provider) = (Upstream::start().await, Provider::default());
    let mut gateway = Gateway::start(&upstream, "").await;
    assert!(
        report(&gateway, "", &[])
            .await
            .stdout
            .contains("there is no bill")
    );
    work(&gateway, &upstream, &provider, Api::Chat).await;
    filed(&gateway, 3).await;
    gateway.restart().await;

    let text = report(&gateway, PRICED, &[]).await.stdout;
    assert!(
        text.lines().count() <= 24 && text.lines().all(|it| it.len() <= 80),
        "{text}"
    );
    for words in [
        "3 requests",
        "a saving of $0.00",
        "Tool definitions",
        "mcp__weather__get_forecast",
        "--level high",
    ] {
        assert!(text.contains(words), "{words}: {text}");
    }
    let json: Value =
        serde_json::from_str(&report(&gateway, "", &["--json"]).await.stdout).unwrap();
    assert_eq!(
        json["bill"],
        ok(gateway.admin_get("/api/bill")).await["bill"]
    );

    // The estimate is near what the level then saves.
    let (higher, other) = (
        Gateway::start(&upstream, "tool_compression: {level: high}").await,
        Provider::default(),
    );
    work(&higher, &upstream, &other, Api::Chat).await;
    let (estimate, saved) = (
        amount(&json["advice"], "high"),
        provider.bill() - other.bill(),
    );
    assert!((estimate / saved - 1.0).abs() < 0.35, "{estimate}, {saved}");
}

#[tokio::test]
async fn a_table_has_one_unit_and_a_model_s_name_cannot_drive_the_terminal() {
    let upstream = Upstream::start().await;
    let mut gateway = Gateway::start(&upstream, "").await;
    for model in ["test-model", "\u{1b}[2Jlocal"] {
        gateway
            .send(&Conversation::new(Api::Chat, []).model(model).asking("Hi"))
            .await
            .ok();
    }
    filed(&gateway, 2).await;
    gateway.restart().await;
    let text = report(&gateway, PRICED, &["--by", "model", "--days", "2"])
        .await
        .stdout;
    let tables = Vec::from_iter(text.split("\n\n").filter(|it| it.starts_with("Model")));
    assert!(
        tables[0].contains("test-model") && tables[0].contains('$'),
        "{text}"
    );
    assert!(
        tables[1].contains(r"\u{1b}[2Jlocal") && !tables[1].contains('$'),
        "{text}"
    );
    let text = report(&gateway, PRICED, &[]).await.stdout;
    for words in [r"Left out: \u{1b}[2Jlocal", "No setting is likely to save"] {
        assert!(text.contains(words), "{words}: {text}");
    }

    assert_ne!(run_cli(&["report", "--days", "0"], "").await.code, 0);
    let launch = Gateway::builder().env("TOOLGATE_STATE__PATH", "memory");
    assert!(
        launch
            .run(&["report"], "")
            .await
            .stderr
            .contains("no bill is stored")
    );
}

/// Each reply thinks for 2,000 tokens, which stay in the prompt and show only as a signature.
#[tokio::test]
async fn signed_reasoning_is_sized_by_the_usage_and_a_pause_is_not_blamed_on_its_clearing() {
    fn input(body: &Value) -> u64 {
        let text = json!([body["tools"], body["messages"]]).to_string();
        let visible = text.replace(&"QUJD".repeat(2000), "");
        (count_tokens(&visible) + (text.len() - visible.len()) / 4) as u64
    }
    let upstream = Upstream::start().await.lenient();
    upstream.otherwise(Reply::with(|seen: &Seen| {
        Reply::text("Done.").usage(input(&seen.json), 2003, 0)
    }));
    let yaml = format!(
        "providers: {{main: {{base_url: '{}'}}}}
tool_compression: {{level: max, prompt_cache: keep, provider_overrides: {{main: {{cache_ttl: 2s}}}}}}",
        upstream.url()
    );
    let gateway = Gateway::builder().start(&yaml).await;
    let mut chat = Conversation::new(Api::Messages, [tools::weather()])
        .asking(&"Look at this log. ".repeat(400));
    for turn in 1..=9 {
        if turn == 9 {
            tokio::time::sleep(std::time::Duration::from_millis(2100)).await;
        }
        gateway.send(&chat).await.ok();
        let request = filed(&gateway, turn).await["requests"][0].take();
        if turn == 9 {
            assert!(input(&upstream.last().json) + 16_000 < input(&chat.body()));
            let baseline = input(&chat.body()) as f64;
            assert!(
                near(&request["bill"]["baseline"], baseline, 0.05 * baseline),
                "{baseline}: {request}"
            );
            assert_eq!(request["cache_miss"]["cause"], "expiry");
        }
        let id = format!("toolu_{turn}");
        let thinking =
            json!({"type": "thinking", "thinking": "", "signature": "QUJD".repeat(2000)});
        let call =
            json!({"type": "tool_use", "id": id, "name": "get_weather", "input": {"city": "Oslo"}});
        let result =
            String::from_iter((0..300).map(|it| format!("turn {turn} hour {it} is mild; ")));
        chat.messages
            .push(json!({"role": "assistant", "content": [thinking, call]}));
        chat.messages.push(json!({"role": "user", "content": [{"type": "tool_result", "tool_use_id": id, "content": result}]}));
        if turn == 8 {
            chat.assistant("Mild.");
            chat.user("And now?");
        }
    }
}
