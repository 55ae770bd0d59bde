//! What outlasts a process. Each test here runs on the file and on Redis.

mod file;

use futures_util::future::join_all;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::feedback::{self, QUICK, level_of};
use crate::replicas::{
    HIGH, SEND_EMAIL, assert_continues, chat, eventually, failures, redis::Redis, search,
    sent_upstream,
};
use crate::support::{Api, Conversation, Gate, Gateway, Reply, Upstream, assert_extends, tools};

const CHAT_ONLY: &str = "providers: {main: {base_url: '{upstream}', api: chat}}";

/// What several gateways keep their state in.
enum Shared {
    File(TempDir),
    Redis(Redis),
}

impl Shared {
    /// The timeout is long, so that a busy machine is not taken for an outage.
    async fn gateway(&self, upstream: &Upstream, yaml: &str) -> Gateway {
        let state = match self {
            Shared::File(folder) => format!("path: '{}/state.db'", folder.path().display()),
            Shared::Redis(redis) => format!("redis_url: '{}', timeout: 30s", redis.url()),
        };
        Gateway::start(upstream, &format!("{yaml}\nstate: {{{state}}}")).await
    }

    async fn pair(&self, upstream: &Upstream, yaml: &str) -> [Gateway; 2] {
        tokio::join!(self.gateway(upstream, yaml), self.gateway(upstream, yaml)).into()
    }

    /// The bodies of the entries of one kind.
    fn bodies(&self, kind: &str) -> Vec<String> {
        match self {
            Shared::File(folder) => {
                let file = rusqlite::Connection::open(folder.path().join("state.db")).unwrap();
                let sql = "SELECT CAST(body AS TEXT) FROM entries WHERE kind = ?1";
                let mut query = file.prepare(sql).unwrap();
                query
                    .query_map([kind], |row| row.get(0))
                    .unwrap()
                    .map(Result::unwrap)
                    .collect()
            }
            Shared::Redis(redis) => {
                let keys = redis.keys(kind).into_iter();
                keys.map(|key| redis.run(&["HGET", &key, "body"])).collect()
            }
        }
    }

    fn counts(&self) -> Vec<Value> {
        let counts = |body: &String| serde_json::from_str::<Value>(body).unwrap()["counts"].take();
        self.bodies("usage").iter().map(counts).collect()
    }
}

async fn admin(gateway: &Gateway, path: &str) -> Value {
    let response = gateway.admin_get(path).send().await.unwrap();
    response.json().await.unwrap()
}

async fn billed_requests(gateway: &Gateway) -> Value {
    admin(gateway, "/api/bill").await["total"]["requests"].take()
}

async fn kill_and_restart(gateway: &mut Gateway) {
    gateway.signal("KILL");
    gateway.wait_exit().await;
    gateway.restart().await;
}

macro_rules! on_both {
    ($($test:ident),+ $(,)?) => {
        mod in_a_file {
            $(#[tokio::test]
            async fn $test() {
                let shared = super::Shared::File(tempfile::tempdir().unwrap());
                super::$test(super::Upstream::start().await, shared).await;
            })+
        }
        mod in_redis {
            $(#[tokio::test]
            #[ignore = "needs redis-server"]
            async fn $test() {
                let shared = super::Shared::Redis(super::Redis::running().await);
                super::$test(super::Upstream::start().await, shared).await;
            })+
        }
    };
}

on_both!(
    two_gateways_send_the_same_bytes_as_one,
    a_conversation_keeps_its_settings_on_a_gateway_with_another_config,
    a_kill_right_after_a_reply_loses_nothing_that_the_next_request_needs,
    twins_keep_their_first_rounds_through_a_kill,
    branches_that_run_at_once_on_two_gateways_are_both_kept,
    forks_store_their_common_rounds_once,
    a_login_that_is_renewed_goes_on_with_its_session,
    stored_responses_outlast_a_kill_and_share_their_beginnings,
    a_clean_stop_loses_no_sum_and_a_kill_only_the_latest,
    concurrent_calls_and_bills_are_all_counted,
    usage_stays_bounded_and_old_habits_fade,
    levels_and_usage_stay_apart_for_different_upstreams,
    short_runs_together_recover_a_lowered_level,
    what_an_upstream_refuses_is_known_to_the_next_run_and_not_held_against_another,
);

async fn two_gateways_send_the_same_bytes_as_one(upstream: Upstream, shared: Shared) {
    let one = [Gateway::start(&upstream, HIGH).await];
    let two = shared.pair(&upstream, HIGH).await;
    let mut chats =
        Vec::from_iter(Api::modes().map(|(api, streamed)| chat(api).streamed(streamed)));
    // The file has no queries of a history that the provider stores, so follow-ups rank otherwise.
    let is_redis = matches!(shared, Shared::Redis(_));
    if is_redis {
        chats.extend([false, true].map(|it| chat(Api::Responses).streamed(it).chained()));
    }
    for (number, chat) in chats.into_iter().enumerate() {
        // Only through Redis does a new conversation see its caller's very latest calls.
        let header = if is_redis {
            "x-toolgate-conversation"
        } else {
            "authorization"
        };
        let chat = chat.header(header, &number.to_string());
        let expected = sent_upstream(&one, &upstream, chat.clone()).await;
        assert_eq!(expected.lines().count(), 7);
        assert_eq!(
            sent_upstream(&two, &upstream, chat).await,
            expected,
            "conversation {number}"
        );
    }
    assert_eq!(
        (failures(&two[0]).await, failures(&two[1]).await),
        (0.0, 0.0)
    );
}

async fn a_conversation_keeps_its_settings_on_a_gateway_with_another_config(
    upstream: Upstream,
    shared: Shared,
) {
    let (old, new) = (
        shared.gateway(&upstream, HIGH).await,
        shared.gateway(&upstream, "").await,
    );
    let mut chat = chat(Api::Chat);
    search(&old, &upstream, &mut chat, SEND_EMAIL).await;
    assert_continues(&new, &upstream, &chat).await;
}

async fn a_kill_right_after_a_reply_loses_nothing_that_the_next_request_needs(
    upstream: Upstream,
    shared: Shared,
) {
    let mut gateway = shared.gateway(&upstream, HIGH).await;
    let chained = chat(Api::Responses).streamed(true).chained();
    for mut chat in [chat(Api::Chat), chat(Api::Messages).streamed(true), chained] {
        let mut before = None;
        for tool in [
            SEND_EMAIL,
            "mcp__calendar__book_room",
            "mcp__weather__get_forecast",
        ] {
            let start = upstream.requests().len();
            let find = Reply::text("One moment.").and_call("find_tools", json!({"names": [tool]}));
            upstream.script([find, Reply::text("Found it.")]);
            gateway.turn(&mut chat).await;
            kill_and_restart(&mut gateway).await;
            chat.user("Go on.");
            let first = &upstream.requests()[start];
            match before.replace(upstream.last()) {
                Some(before) if chat.api != Api::Responses => assert_extends(&before, first),
                // The upstream refuses a response with an open call, so this one's last round was named.
                Some(before) => assert_eq!(before.tools(), first.tools()),
                None => {}
            }
        }
    }
}

async fn twins_keep_their_first_rounds_through_a_kill(upstream: Upstream, shared: Shared) {
    let (mut gateways, mut twins) = (shared.pair(&upstream, HIGH).await, Vec::new());
    for number in 0..5 {
        let (mut chat, find) = (chat(Api::Chat), json!({"names": [SEND_EMAIL]}));
        upstream.script([
            Reply::call("find_tools", find),
            Reply::text(&format!("I am {number}.")),
        ]);
        gateways[number % 2].turn(&mut chat).await;
        twins.push((chat.asking("Go on."), upstream.last()));
    }
    kill_and_restart(&mut gateways[0]).await;
    for (chat, before) in twins {
        gateways[0].send(&chat).await.ok();
        assert_extends(&before, &upstream.last());
    }
}

async fn branches_that_run_at_once_on_two_gateways_are_both_kept(
    upstream: Upstream,
    shared: Shared,
) {
    let ([first, second], gate) = (shared.pair(&upstream, HIGH).await, Gate::default());
    let mut slow = chat(Api::Chat).streamed(true);
    first.turn(&mut slow).await;
    let mut quick = slow.clone();
    slow.user("One way.");
    quick.user("Another way.");
    let find = Reply::call("find_tools", json!({"names": [SEND_EMAIL]}));
    upstream.script([find.clone(), Reply::text("Slow").and_wait(&gate), find]);
    let mut open = first.open(&slow).await;
    open.until_text("Slow").await;
    second.turn(&mut quick).await;
    gate.open();
    slow.record(&open.finish().await);
    let third = shared.gateway(&upstream, HIGH).await;
    for mut branch in [slow, quick] {
        branch.user("Thanks.");
        third.send(&branch).await.ok();
        assert_eq!(upstream.last().calls().len(), 1);
    }
}

async fn forks_store_their_common_rounds_once(upstream: Upstream, shared: Shared) {
    let yaml = "tool_compression: {level: high, pruning: {enabled: false}}";
    let (gateways, mut parent) = (shared.pair(&upstream, yaml).await, chat(Api::Chat));
    let long_search = async |gateway: &Gateway, chat: &mut Conversation, bytes: usize| {
        let find = json!({"names": [SEND_EMAIL]});
        let thought = Reply::text(&"Hm. ".repeat(bytes / 4)).and_call("find_tools", find);
        upstream.script([thought, Reply::text("Found it.")]);
        gateway.turn(chat).await;
        upstream.last()
    };
    for _ in 0..4 {
        long_search(&gateways[0], &mut parent, 100 << 10).await;
        parent.user("Go on.");
    }
    let mut forks = Vec::new();
    for (number, gateway) in (0..10).zip(gateways.iter().cycle()) {
        let mut fork = parent.clone().asking(&format!("You are fork {number}."));
        let before = long_search(gateway, &mut fork, 100).await;
        forks.push((fork.asking("Report."), before));
    }
    for ((fork, before), gateway) in forks.iter().zip(gateways.iter().cycle().skip(1)) {
        gateway.send(fork).await.ok();
        assert_extends(before, &upstream.last());
    }
    assert_eq!(shared.bodies("rounds").len(), 14);
}

async fn a_login_that_is_renewed_goes_on_with_its_session(upstream: Upstream, shared: Shared) {
    let gateway = shared.gateway(&upstream, HIGH).await;
    let session = "0f8fad5b-d9cb-469f-a165-70867728950e";
    for (token, is_same_user) in [
        ("Bearer sk-ant-oat01-", true),
        ("Bearer sk-ant-api03-", false),
    ] {
        let mut chat = chat(Api::Messages).header("x-claude-code-session-id", session);
        chat = chat.header("authorization", &format!("{token}first"));
        search(&gateway, &upstream, &mut chat, SEND_EMAIL).await;
        gateway
            .send(&chat.header("authorization", &format!("{token}second")))
            .await
            .ok();
        assert_eq!(upstream.last().calls().len(), usize::from(is_same_user));
    }
}

async fn stored_responses_outlast_a_kill_and_share_their_beginnings(
    upstream: Upstream,
    shared: Shared,
) {
    let mut gateways = shared.pair(&upstream, CHAT_ONLY).await;
    let mut chat = Conversation::new(Api::Responses, [tools::weather()]);
    let mut answers = Vec::new();
    for turn in 0..12 {
        chat.user(&format!("Page {turn}: {}", "word ".repeat(2000)));
        // Some agents end each request with a line that the next one lacks.
        let passing = chat.clone().asking(&format!("The time is {turn}."));
        upstream.script([Reply::text(&format!("Read {turn}."))]);
        answers.push(gateways[turn % 2].send(&passing).await);
        chat.record(&answers[turn]);
    }
    let bytes = shared.bodies("items").concat().len();
    assert!((120_000..150_000).contains(&bytes), "{bytes}");

    kill_and_restart(&mut gateways[0]).await;
    let item = json!({"type": "item_reference", "id": answers[11].json["output"][0]["id"]});
    let mut chained = Conversation::new(Api::Responses, []).chained();
    chained.record(&answers[5]);
    chained.messages.push(item);
    for gateway in &gateways {
        chained.user("And now?");
        gateway.turn(&mut chained).await;
        let (said, asked) = (
            upstream.last().texts("assistant").concat(),
            upstream.last().texts("user").concat(),
        );
        assert!(
            said.starts_with("Read 0.Read 1.Read 2.Read 3.Read 4.Read 5.")
                && said.contains("Read 11."),
            "{said}"
        );
        assert!(
            asked.contains("Page 5") && asked.contains("time is 5") && !asked.contains("Page 6")
        );
    }
    let stranger = chained.asking("Hi").header("authorization", "Bearer other");
    assert_eq!(
        gateways[0].send(&stranger).await.json["error"]["code"],
        "previous_response_not_found"
    );
}

async fn a_clean_stop_loses_no_sum_and_a_kill_only_the_latest(upstream: Upstream, shared: Shared) {
    let [mut gateway, watcher] = shared.pair(&upstream, "").await;
    for count in 1..=3 {
        gateway.send(&feedback::chat(Api::Chat)).await.ok();
        gateway.restart().await;
        assert_eq!(billed_requests(&gateway).await, count);
    }
    gateway.send(&feedback::chat(Api::Chat)).await.ok();
    eventually("the sums, with no stop", async || {
        billed_requests(&watcher).await == 4
    })
    .await;
    kill_and_restart(&mut gateway).await;
    let overview = admin(&gateway, "/api/overview").await;
    let steps = overview["history"].as_array().unwrap().iter();
    assert_eq!(
        steps
            .map(|it| it["requests"].as_u64().unwrap())
            .sum::<u64>(),
        4
    );
    assert_eq!(
        [
            &overview["totals"]["requests"],
            &overview["bill"]["requests"]
        ],
        [4, 4]
    );
}

async fn concurrent_calls_and_bills_are_all_counted(upstream: Upstream, shared: Shared) {
    let mut gateways = join_all((0..4).map(|_| shared.gateway(&upstream, ""))).await;
    let reply = feedback::good().and_call("get_time", "{}");
    upstream.otherwise(reply.and_call("get_time", "{}"));
    let chat = feedback::chat(Api::Chat);
    join_all(gateways.iter().cycle().take(60).map(|it| it.send(&chat))).await;
    if let Shared::File(_) = shared {
        join_all(gateways.iter_mut().map(Gateway::restart)).await;
    }
    assert_eq!(
        shared.counts(),
        [json!({"get_weather": 60, "get_time": 120})]
    );
    eventually("the whole bill", async || {
        billed_requests(&gateways[0]).await == 60
    })
    .await;
}

async fn usage_stays_bounded_and_old_habits_fade(upstream: Upstream, shared: Shared) {
    let mut gateway = shared.gateway(&upstream, "").await;
    let names: Vec<String> = (0..129).map(|number| format!("tool{number}")).collect();
    let tools = names.iter().map(|name| tools::described(name, "", ""));
    let calls = [&names[0]; 4].into_iter().chain(&names);
    upstream.script([calls.fold(Reply::default(), |reply, name| reply.and_call(name, "{}"))]);
    gateway
        .send(&Conversation::new(Api::Chat, tools).asking("Go."))
        .await
        .ok();
    gateway.restart().await;
    assert_eq!(shared.counts(), [json!({"tool0": 2, "tool128": 1})]);
}

async fn level(gateway: &Gateway) -> String {
    level_of(&gateway.send(&feedback::chat(Api::Chat)).await)
}

async fn levels_and_usage_stay_apart_for_different_upstreams(upstream: Upstream, shared: Shared) {
    let (yaml, other) = (
        format!("tool_compression: {{{QUICK}}}"),
        Upstream::start().await,
    );
    let mut first = shared.gateway(&upstream, &yaml).await;
    upstream.script([feedback::bad(), feedback::bad()]);
    assert_eq!([level(&first).await, level(&first).await], ["medium"; 2]);
    first.restart().await;
    other.script([Reply::call("get_time", "{}")]);
    let mut elsewhere = shared.gateway(&other, &yaml).await;
    assert_eq!(
        [level(&elsewhere).await, level(&first).await],
        ["medium", "low"]
    );
    elsewhere.restart().await;
    let counts = shared.counts();
    assert!(
        counts.contains(&json!({"get_weather": 2})) && counts.contains(&json!({"get_time": 1}))
    );
    assert_eq!(billed_requests(&first).await, 4);
}

async fn short_runs_together_recover_a_lowered_level(upstream: Upstream, shared: Shared) {
    let mut gateway = shared
        .gateway(&upstream, &format!("tool_compression: {{{QUICK}}}"))
        .await;
    upstream.script([feedback::bad(), feedback::bad()]);
    assert_eq!(
        [level(&gateway).await, level(&gateway).await],
        ["medium"; 2]
    );
    for expected in ["low", "low", "low", "medium"] {
        gateway.restart().await;
        assert_eq!(level(&gateway).await, expected);
    }
}

async fn what_an_upstream_refuses_is_known_to_the_next_run_and_not_held_against_another(
    upstream: Upstream,
    shared: Shared,
) {
    let (mut gateway, chat) = (
        shared.gateway(&upstream, CHAT_ONLY).await,
        chat(Api::Messages),
    );
    let refusal = "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.";
    upstream.script([Reply::error(400, refusal)]);
    gateway.send(&chat).await.ok();
    kill_and_restart(&mut gateway).await;
    gateway.send(&chat).await.ok();
    assert_eq!(upstream.last().json["max_completion_tokens"], 1024);

    let other = Upstream::start().await;
    shared
        .gateway(&other, CHAT_ONLY)
        .await
        .send(&chat)
        .await
        .ok();
    assert_eq!(other.last().json["max_tokens"], 1024);
}
