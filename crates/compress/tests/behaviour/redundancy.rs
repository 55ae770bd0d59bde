//! What `essential` drops, and the reason that it gives.

use serde_json::{Value, json};
use toolgate_compress::{Compressor, ParameterLevel, Reason, Recipe, Tool, ToolLevel};

use crate::{medium, recipe, shortened, taking, text_of, tool};

fn cuts(tool: Tool, recipe: &Recipe) -> Vec<(Option<String>, String, Reason)> {
    let cuts = Compressor::new(&[tool], &[], recipe).cuts(0).into_iter();
    cuts.map(|cut| (cut.parameter, cut.text, cut.reason))
        .collect()
}

#[test]
fn a_sentence_goes_if_the_names_or_the_schema_have_all_its_words() {
    let (string, integer) = (|| json!({"type": "string"}), || json!({"type": "integer"}));
    let bounded = || json!({"type": "integer", "minimum": 1, "maximum": 50, "default": 10});
    for (name, mut schema, text, reason) in [
        (
            "order_id",
            string(),
            "The unique identifier of the order to cancel.",
            Reason::Name,
        ),
        ("id", string(), "ID of the wholesale order", Reason::Name),
        (
            "repoPath",
            string(),
            "(Optional) The repository's path",
            Reason::Name,
        ),
        (
            "tag_ids",
            json!({"type": "array"}),
            "List of tag IDs",
            Reason::Name,
        ),
        (
            "notify",
            json!({"type": "boolean"}),
            "Whether to notify",
            Reason::Name,
        ),
        (
            "limit",
            integer(),
            "Maximum number of results to return",
            Reason::Name,
        ),
        (
            "size",
            bounded(),
            "The size (1-50, default: 10)",
            Reason::Name,
        ),
        ("size", bounded(), "Defaults to 10.", Reason::Schema),
        (
            "sort",
            json!({"enum": ["up", "down"]}),
            "Must be one of 'up' or 'down'.",
            Reason::Schema,
        ),
        (
            "dry",
            json!({"default": false}),
            "Default is False.",
            Reason::Schema,
        ),
    ] {
        schema["description"] = json!(text);
        let tool = taking(
            "cancel_order",
            "Cancels a wholesale order.",
            json!({name: schema}),
        );
        assert_eq!(
            cuts(tool, &medium()),
            [(Some(name.into()), text.into(), reason)]
        );
    }
}

#[test]
fn a_sentence_goes_if_another_says_it() {
    let path = json!({"path": {"description": "Must be absolute."}});
    let tool = taking(
        "list_files",
        "Lists files. The path must be absolute.",
        path,
    );
    assert_eq!(
        cuts(tool, &medium()),
        [(None, "The path must be absolute.".into(), Reason::Repeat)]
    );

    let text = "Who is told first";
    let branches = json!([{"type": "string", "description": text}, {"type": "null"}]);
    let tool = taking(
        "page",
        "Pages.",
        json!({"who": {"description": text, "anyOf": branches}}),
    );
    assert_eq!(shortened(tool).parameters.unwrap().matches(text).count(), 1);
}

#[test]
fn cuts_name_their_parameter() {
    let size =
        json!({"default": 5, "title": "Size", "description": "The page size. Default is 5."});
    let tool = taking(
        "list",
        "Lists.",
        json!({"page": {"properties": {"size": size}}}),
    );
    let place = || Some("page.size".to_owned());
    assert_eq!(
        cuts(tool, &medium()),
        [
            (place(), "Size".into(), Reason::Title),
            (place(), "The page size.".into(), Reason::Name),
            (place(), "Default is 5.".into(), Reason::Schema),
        ]
    );
}

#[test]
fn lossy_settings_and_given_descriptions_are_named_too() {
    let wipe = || tool("wipe", "Wipes it. Ask first.", "");
    let mut lossy = recipe(Some((ToolLevel::FirstSentence, ParameterLevel::None)));
    assert_eq!(
        cuts(wipe(), &lossy),
        [(None, "Ask first.".into(), Reason::Level)]
    );
    lossy.descriptions.insert("wipe".into(), "Wipes.".into());
    let whole = wipe().description.unwrap();
    assert_eq!(cuts(wipe(), &lossy), [(None, whole, Reason::Replaced)]);
    assert_eq!(
        cuts(
            Tool {
                preserve: true,
                ..wipe()
            },
            &medium()
        ),
        []
    );
}

#[test]
fn a_text_loses_its_decoration_and_no_word() {
    let text = "Moves a **card** to the `target_list` of the [board](https://docs.test/b).\n\n\
        🎯 Steps:\n    1. Match `**/*.md`\n        - 🔴 late\n    2. Write **bold** as shown";
    assert_eq!(
        shortened(tool("move", text, "")).description.unwrap(),
        "Moves a card to the target_list of the [board](https://docs.test/b).\n\
         Steps:\n 1. Match `**/*.md`\n  - 🔴 late\n 2. Write **bold** as shown"
    );
}

/// The words come from the names, the schema and the grammar that the rules know, so that many
/// sentences go. `kelvin` is in none of them.
#[test]
fn any_sentence_goes_whole_or_stays_whole_and_one_with_a_new_word_stays() {
    let words = [
        "the", "of", "to", "a", "order", "id", "cancel", "default", "is", "5", "kelvin",
    ];
    let (mut random, mut gone) = (fastrand::Rng::with_seed(23), 0);
    for _ in 0..5000 {
        let mut sentence = || {
            let rest = Vec::from_iter((0..random.usize(1..5)).filter_map(|_| random.choice(words)));
            format!("The {}.", rest.join(" "))
        };
        let all = [sentence(), sentence(), sentence()];
        let schema: Value = json!({"order_id": {"default": 5, "description": all.join(" ")}});
        let kept = text_of(
            &shortened(taking("cancel_order", "Cancels.", schema)),
            "order_id",
        );
        let mut rest = kept.as_str();
        for sentence in &all {
            match rest.strip_prefix(sentence) {
                Some(after) => rest = after.trim_start(),
                None if sentence.contains("kelvin") => panic!("{all:?} became {kept:?}"),
                None => gone += 1,
            }
        }
        assert_eq!(rest, "", "{all:?}");
    }
    assert!(gone > 500, "{gone}");
}

#[test]
fn very_long_texts_of_any_shape_are_read() {
    for unit in [
        "- a: b\n",
        " - x\n  - y\n",
        "<a>\n",
        "Notes:\n<hints>\n",
        "Args:\np: (",
        "It is. ",
        "**a ",
    ] {
        let text = unit.repeat((1 << 17) / unit.len());
        let after = shortened(taking("t", &text, json!({"p": {"description": text}})));
        assert!(after.description.unwrap().len() <= text.len());
    }
}
