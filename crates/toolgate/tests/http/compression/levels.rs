//! Where a request's level and settings come from.

use super::Rig;
use crate::proxy::{assert_error, hello, pair};
use crate::support::{Answer, Api, Conversation, assert_extends, tools};

#[tokio::test]
async fn off_forwards_the_same_bytes_and_reports_no_savings() {
    let rig = Rig::start("").await;
    for (keys, header) in [("level: off", ""), ("enabled: false", "high"), ("", "off")] {
        rig.set(keys).await;
        for api in Api::ALL {
            let chat =
                Conversation::new(api, [tools::weather(), tools::nested(), tools::weather()])
                    .asking("Hello");
            let body = format!("{:#}\n", chat.body());
            let request = rig
                .gateway
                .post(api.path())
                .header("x-toolgate-level", header)
                .body(body.clone());
            let answer = Answer::read(api, request).await;
            assert_eq!(
                (
                    rig.upstream.last().text(),
                    answer.ok().header("x-toolgate-level")
                ),
                (&*body, Some("off"))
            );
            let tokens = answer
                .header("x-toolgate-tokens")
                .and_then(|tokens| tokens.split_once('/'));
            assert!(
                tokens.is_none_or(|(sent, received)| sent == received),
                "{tokens:?}"
            );
        }
    }
}

#[tokio::test]
async fn the_level_comes_from_the_header_the_group_the_tier_or_the_config() {
    let yaml = "
        model_groups: {set: {models: ['gpt-set']}, flat: {models: ['gpt-flat']}}
        tool_compression:
          level: High
          auto_tuning: {model_tiers: {'gpt-*': 1, 'gpt-*-mini': 3, 'gpt-5-mini': 2}}
          model_group_overrides: {set: {level: medium}, flat: {auto_tuning: {enabled: false}}}";
    let (_upstream, gateway) = pair(yaml).await;
    for (model, header, level) in [
        ("other", "", "high"),
        ("gpt-5", "", "low"),
        ("gpt-4-mini", "", "max"),
        ("gpt-5-mini", "", "medium"),
        ("gpt-flat", "", "high"),
        ("gpt-set", "", "medium"),
        ("gpt-set", "low", "low"),
    ] {
        let answer = gateway
            .send(
                &hello(Api::Chat)
                    .model(model)
                    .header("x-toolgate-level", header),
            )
            .await;
        assert_eq!(answer.header("x-toolgate-level"), Some(level), "{model}");
    }
    assert_error(
        &gateway
            .send(&hello(Api::Chat).header("x-toolgate-level", "hihg"))
            .await,
        Api::Chat,
        400,
        "x-toolgate-level",
    );
}

#[tokio::test]
async fn a_groups_override_is_merged_into_the_global_keys() {
    let yaml = "
        model_groups: {g: {models: [grouped]}}
        tool_compression:
          minification: {remove_titles: false, remove_additional_properties: true}
          model_group_overrides: {g: {minification: {remove_additional_properties: false}}}";
    let (upstream, gateway) = pair(yaml).await;
    let mut tool = tools::weather();
    tool["function"]["parameters"]["title"] = "Arguments".into();
    for (model, expected) in [("grouped", [true, true]), ("other", [true, false])] {
        gateway
            .send(
                &Conversation::new(Api::Chat, [tool.clone()])
                    .model(model)
                    .asking("Hello"),
            )
            .await
            .ok();
        assert_eq!(
            ["title", "additionalProperties"].map(|word| upstream.last().text().contains(word)),
            expected
        );
    }
}

#[tokio::test]
async fn a_conversation_keeps_its_settings_across_a_reload() {
    let rig = Rig::start("").await;
    for api in Api::ALL {
        rig.set("level: medium").await;
        let fresh = Conversation::new(api, tools::many(10));
        let mut chat = fresh.clone();
        let first = rig.turn(&mut chat).await;
        rig.set("level: low, minification: {remove_additional_properties: false}")
            .await;
        assert_extends(&first, &rig.turn(&mut chat).await);

        for level in ["off", "low"] {
            assert_ne!(
                rig.turn(&mut chat.clone().header("x-toolgate-level", level))
                    .await
                    .tools(),
                first.tools()
            );
            assert_eq!(
                rig.turn(&mut chat).await.tools(),
                first.tools(),
                "{level} outlasted its request"
            );
        }
        assert!(
            rig.turn(&mut fresh.system("Another."))
                .await
                .text()
                .contains("additionalProperties")
        );
        rig.set("enabled: false").await;
        assert_eq!(
            rig.turn(&mut chat).await.json["tools"],
            chat.body()["tools"]
        );
    }
}
