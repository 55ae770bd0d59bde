//! The history that an open model gets.

use super::*;
use crate::support::{Seen, assert_extends, string};

fn roles(seen: &Seen) -> String {
    let messages = seen.messages();
    Vec::from_iter(messages.iter().map(|it| string(&it["role"]))).join(" ")
}

#[tokio::test]
async fn a_reminder_stays_with_its_result_and_the_users_words_get_a_turn() {
    let (upstream, gateway) = start(TRANSLATED).await;
    for api in Api::ALL {
        let mut chat = task(api, false);
        step(&upstream, &gateway, &mut chat, "a.py").await;
        chat.user("<system-reminder>Keep a list.</system-reminder>");
        step(&upstream, &gateway, &mut chat, "b.py").await;
        let reminded = upstream.last();
        assert_eq!(roles(&reminded), "user assistant tool");
        assert!(reminded.results()[0].contains("Keep a list."));

        chat.user("Only the tests.");
        gateway.turn(&mut chat).await;
        let expected = "user assistant tool assistant tool assistant user";
        assert_eq!(roles(&upstream.last()), expected);
        assert_extends(&reminded, &upstream.last());
    }
}

#[tokio::test]
async fn calls_and_results_pair_up_after_an_interruption_or_a_trim() {
    let (upstream, gateway) = start(TRANSLATED).await;
    for api in Api::ALL {
        let mut whole = task(api, false);
        step(&upstream, &gateway, &mut whole, "a.py").await;
        whole.user("Only the tests.");
        for (lost, kept) in [(2, "interrupted"), (1, "a.py")] {
            let mut chat = whole.clone();
            chat.messages.remove(lost);
            gateway.send(&chat).await.ok();
            let seen = upstream.last();
            assert!(seen.text().contains(kept) && seen.text().contains("Only the tests."));
        }
    }
    assert!(upstream.requests().iter().all(|it| it.refused.is_none()));
}

#[tokio::test]
async fn a_model_that_repeats_itself_is_told_and_one_that_waits_is_not() {
    for yaml in [TRANSLATED, NATIVE] {
        let (upstream, gateway) = start(yaml).await;
        for api in Api::ALL {
            for (result, is_loop) in [("No such folder.", true), ("Still running.", false)] {
                let (mut chat, mut sent) = (task(api, false).system(result), Vec::new());
                for _ in 0..5 {
                    step(&upstream, &gateway, &mut chat, result).await;
                    sent.push(upstream.last());
                }
                let is_told = |seen: &Seen| seen.text().contains("times in a row");
                let told = Vec::from_iter(sent.iter().map(is_told));
                assert_eq!(told, [false, false, false, is_loop, is_loop]);
                assert_extends(&sent[2], &sent[3]);
                assert_extends(&sent[3], &sent[4]);
            }
        }
        wait_for_repairs(&gateway, "repeated_call", 6).await;
    }
}

#[tokio::test]
async fn our_signatures_reach_no_provider_of_the_clients_api() {
    let yaml =
        "providers: {main: {base_url: '{upstream}'}, open: {base_url: '{upstream}', api: chat}}
model_groups: {open: {provider: open, models: [open]}}";
    let (upstream, gateway) = start(yaml).await;
    for api in [Api::Messages, Api::Responses] {
        let mut chat = task(api, false).model("open");
        upstream.script([Reply::reasoning("Hm.").and_text("Ready.")]);
        assert!(gateway.turn(&mut chat).await.body.contains("toolgate:"));
        gateway
            .send(&chat.model("hosted").asking("Go on."))
            .await
            .ok();
        let seen = upstream.last();
        assert!(seen.text().contains("Ready.") && !seen.text().contains("toolgate:"));
    }
}
