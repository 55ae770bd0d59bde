//! What `essential` drops, and the reason that it gives.

use serde_json::json;
use toolgate_compress::{Compressor, ParameterLevel, Reason, Recipe, Tool, ToolLevel};

use crate::{medium, recipe, shortened, taking, tool};

fn cuts(tool: Tool, recipe: &Recipe) -> Vec<(Option<String>, String, Reason)> {
    let cuts = Compressor::new(&[tool], recipe).cuts(0).into_iter();
    cuts.map(|cut| (cut.parameter, cut.text, cut.reason))
        .collect()
}

#[test]
fn each_kind_of_redundancy_goes_and_is_named() {
    let path = json!({"path": {"description": "Must be absolute."}});
    for (spare, reason) in [
        ("It is a really handy thing.", Reason::Praise),
        ("Use this when you want to look around.", Reason::UseCase),
        (
            "When to use:\n- Tidying up\n- Finding an old photo",
            Reason::UseCase,
        ),
        ("Returns the names and sizes.", Reason::Output),
        (
            "Returns:\n    Only the names, after sorting.",
            Reason::Output,
        ),
        ("The path must be absolute.", Reason::Repeat),
        ("See https://docs.example/files for more.", Reason::Link),
        (
            "Example:\n```\nlist_files(path='docs')\n```",
            Reason::Example,
        ),
        (
            "<example>\nuser: Do not wait\nassistant: Listing.\n</example>",
            Reason::Dialogue,
        ),
    ] {
        let tool = taking(
            "list_files",
            &format!("Lists files.\n\n{spare}"),
            path.clone(),
        );
        assert_eq!(shortened(tool.clone()).description.unwrap(), "Lists files.");
        assert_eq!(cuts(tool, &medium()), [(None, spare.into(), reason)]);
    }
}

#[test]
fn a_sample_stays_if_it_shows_a_key_or_a_syntax() {
    for (sample, is_telling) in [
        (r#"{"filter": "red"}"#, false),
        (r#"{"filter": "colour:red"}"#, true),
        (r#"{"filter": {"colour": "red"}}"#, true),
    ] {
        let text = format!("Finds things.\nExample:\n```json\n{sample}\n```");
        let after = shortened(taking("find", &text, json!({"filter": {}})));
        assert_eq!(after.description.unwrap().contains(sample), is_telling);
    }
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
fn a_long_text_loses_its_articles_and_decoration() {
    let text = "Moves a **card** to the `target_list` of the [board](https://docs.test/b). \
        Matches `**/*.md` once a day and keeps its labels. Do not move the last card.";
    assert_eq!(
        shortened(tool("move", text, "")).description.unwrap(),
        "Moves card to target_list of board. Matches `**/*.md` once a day and keeps its labels. \
         Do not move the last card."
    );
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
