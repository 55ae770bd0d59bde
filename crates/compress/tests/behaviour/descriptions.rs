//! What truncation keeps of texts.

use serde_json::{Value, json};
use toolgate_compress::{
    Compressor, Form, ParameterLevel, Recipe, Tool, ToolLevel, share_text, signature, signatures,
};
use toolgate_tokens::count_tokens;

use crate::{compressed, medium, recipe, tool};

fn at(level: ToolLevel) -> Recipe {
    recipe(Some((level, ParameterLevel::Essential)))
}

fn described(text: &str, recipe: &Recipe) -> String {
    compressed(&[tool("list_files", text, "")], recipe)
        .remove(0)
        .description
        .unwrap()
}

fn parameter(name: &str, mut schema: Value, text: &str) -> String {
    schema["description"] = json!(text);
    let tools = [tool(
        "list_orders",
        "",
        &json!({"properties": {name: schema}}).to_string(),
    )];
    let after: Value = serde_json::from_str(
        compressed(&tools, &medium())[0]
            .parameters
            .as_ref()
            .unwrap(),
    )
    .unwrap();
    after["properties"][name]["description"]
        .as_str()
        .unwrap_or_default()
        .into()
}

#[test]
fn a_sentence_ends_only_at_its_end() {
    for first in [
        "Reads files, i.e. Markdown, with v1.2 of the API.",
        "Fetches https://example.com/a.b?c=d.",
        "Runs `a. b` in the U.S. Region (see below. Or not).",
        "Gets max. temperature of item no. 5 for Prof. Smith.",
        "天気を１．５秒で取得します．",
        "**Lists the things in a folder.**",
        "説明を読み込んで、その内容を返します。",
    ] {
        assert_eq!(
            described(
                &format!("{first} Then comes some more text."),
                &at(ToolLevel::FirstSentence)
            ),
            first
        );
    }
    assert_eq!(
        described(
            "# Title\n\nDoes the work. And more.",
            &at(ToolLevel::FirstSentence)
        ),
        "Does the work."
    );
}

#[test]
fn essential_keeps_rules_and_grammars() {
    let text = "Edits a file. It is great for edits. Never pass a folder.\nWrite:\n```\n<<< A.  B\n\n  >>>\n```\n\nExamples:\n- Fix a typo.";
    let kept = "Edits a file. It is great for edits. Never pass a folder.\nWrite:\n```\n<<< A.  B\n\n  >>>\n```";
    assert_eq!(described(text, &at(ToolLevel::Essential)), kept);
}

#[test]
fn essential_leaves_languages_that_it_cannot_judge() {
    for text in [
        "ファイルを削除します。必ず絶対パスを指定してください。",
        "Liest die Datei. Der Pfad muss mit einem Punkt beginnen.",
    ] {
        assert_eq!(described(text, &at(ToolLevel::Essential)), text);
    }
}

#[test]
fn parameters_keep_what_cannot_be_guessed() {
    for (name, text) in [
        ("since", "Start date as YYYY-MM-DD"),
        ("selector", "CSS selector of the element"),
        ("new_password", "It should contain letters and symbols."),
        (
            "item_counts",
            "Counts, corresponding by index to the items.",
        ),
        ("tag_names", "Give at least one."),
        ("board_name", "For paid plans only"),
        (
            "user_name",
            "Optional if a token is given, required otherwise: ask.",
        ),
        ("k", "How many neighbours to compare"),
        ("unit", "The unit: metric or imperial"),
        ("size", "The size, small, medium or large"),
        (
            "contains",
            "A commit that the branch contains. Never a tag.",
        ),
        ("file_name", "No path is allowed."),
        ("folder_name", "You can only go one level down."),
        ("mode", "The opening mode, 'r' or 'w'"),
    ] {
        assert_eq!(parameter(name, json!({}), text), text);
    }
    assert_eq!(parameter("order_id", json!({}), "The ID of the order"), "");
    let text = "Maximum number of orders to list (default 10)";
    assert_eq!(parameter("limit", json!({"type": "integer"}), text), text);
    assert_eq!(
        parameter("limit", json!({"type": "integer", "default": 10}), text),
        ""
    );
    let sorts = json!({"enum": ["asc", "desc"]});
    assert_eq!(
        parameter("sort", sorts, "Must be one of 'asc' or 'desc'."),
        ""
    );
}

#[test]
fn parameters_keep_a_sentence_whole_or_not_at_all() {
    for (name, schema, text) in [
        ("timeout", json!({}), "The timeout in milliseconds"),
        ("interest_rate", json!({}), "The annual interest rate."),
        (
            "end_date",
            json!({}),
            "The end date, in the format 'DD.MM.YY'.",
        ),
        ("button", json!({}), "Button to click, defaults to left"),
        (
            "field_names",
            json!({}),
            "(Optional) A comma-separated list to return",
        ),
        ("file_path", json!({}), "The relative path to the file."),
        (
            "limit",
            json!({"default": 30}),
            "Orders to list (default 30, max 100)",
        ),
        (
            "order_key",
            json!({}),
            "The order key (e.g., 'AB-1', 'CD-2')",
        ),
        (
            "user_name",
            json!({}),
            "Must be in the team, because others are strangers.",
        ),
    ] {
        assert_eq!(parameter(name, schema, text), text);
    }
    let text = "The user's name. Defaults to null.";
    assert_eq!(parameter("user_name", json!({"default": null}), text), "");
    let text = "The names. Use this to skip 'body'.";
    assert_eq!(
        parameter("field_names", json!({}), text),
        "Use this to skip 'body'."
    );
}

#[test]
fn tools_keep_rules_and_values() {
    for fact in [
        " Use this when asked, and never twice.",
        " Only owners draw.",
        " Put commas between shapes.",
        "\nArgs:\nkind: options include:\n- line\n- curve",
        "\nkind: the shape ('line', 'curve')",
        "\n- kind=\"line\": a straight one",
        "\nDo not use this to draw\n- maps\n- charts",
        " Stay under the limit as it must be below 5.",
    ] {
        let text = format!("Draws a shape on the page.{fact}");
        assert_eq!(described(&text, &medium()), text);
    }
}

#[test]
fn a_long_text_is_stated_once_and_a_null_default_goes() {
    let text = "Must be an ISO 8601 date, or a relative date such as 'yesterday', and must never be later than the present day.";
    let date = json!({"description": text, "default": null});
    let tools = [tool(
        "t",
        "",
        &json!({"properties": {"from": date, "to": date}}).to_string(),
    )];
    let after = compressed(&tools, &at(ToolLevel::Essential))
        .remove(0)
        .parameters
        .unwrap();
    let expected =
        json!({"from": {"description": text}, "to": {"description": "Same rules as from"}});
    assert_eq!(
        serde_json::from_str::<Value>(&after).unwrap()["properties"],
        expected
    );
}

#[test]
fn shared_boilerplate_does_not_become_every_description() {
    let text = |n| format!("This tool is part of the suite. Handles job {n}. It is quick.");
    let mut tools: Vec<_> = (0..8)
        .map(|n| tool(&format!("t{n}"), &text(n), ""))
        .collect();
    let first = compressed(&tools, &at(ToolLevel::FirstSentence)).remove(3);
    assert_eq!(first.description.as_deref(), Some("Handles job 3."));
    let recipe = at(ToolLevel::Essential);
    let key = Compressor::new(&tools, &[], &recipe).key(3);
    assert_ne!(Compressor::new(&tools[3..4], &[], &recipe).key(0), key);
    assert_ne!(
        Compressor::new(&tools, &[], &at(ToolLevel::Remove)).key(3),
        key
    );
    tools[0].description = Some("Changed.".into());
    tools.reverse();
    assert_eq!(Compressor::new(&tools, &[], &recipe).key(4), key);
}

#[test]
fn tfidf_adds_the_rarest_sentence() {
    let tools = [
        tool(
            "a",
            "Finds rows. Works with stored data. Understands geospatial polygons.",
            "",
        ),
        tool("b", "Drops rows. Also works with stored data.", ""),
    ];
    let after = compressed(
        &tools,
        &Recipe {
            tfidf: true,
            ..Recipe::default()
        },
    );
    assert_eq!(
        after[0].description.as_deref(),
        Some("Finds rows. Understands geospatial polygons.")
    );
}

#[test]
fn preserved_text_yields_only_to_a_given_one() {
    let tools = [Tool {
        preserve: true,
        ..tool(
            "t",
            " Runs  it. And more. ",
            r#"{"description":" The  t. "}"#,
        )
    }];
    let mut recipe = Recipe {
        tfidf: true,
        ..at(ToolLevel::Remove)
    };
    assert_eq!(compressed(&tools, &recipe), tools);
    recipe.descriptions.insert("t".into(), "Given.".into());
    assert_eq!(
        compressed(&tools, &recipe)[0].description.as_deref(),
        Some("Given.")
    );
}

#[test]
fn a_given_text_may_use_what_the_schema_saved() {
    let given = "Looks up the weather for one city.";
    let mut recipe = at(ToolLevel::Essential);
    recipe.descriptions.insert("t".into(), given.into());
    for (title, expected) in [
        ("A title that is long enough to make room", given),
        ("A", "Weather."),
    ] {
        let tools = [tool("t", "Weather.", &json!({"title": title}).to_string())];
        assert_eq!(
            compressed(&tools, &recipe)[0].description.as_deref(),
            Some(expected)
        );
    }
}

/// What stays of `text` as the description of a parameter with a telling name.
fn under(recipe: &Recipe, kind: &str, text: &str) -> String {
    let schema = json!({"properties": {"target_item": {"type": kind, "description": text}}});
    let after = compressed(&[tool("t", "", &schema.to_string())], recipe)
        .remove(0)
        .parameters
        .unwrap();
    let after: Value = serde_json::from_str(&after).unwrap();
    after["properties"]["target_item"]["description"]
        .as_str()
        .unwrap_or_default()
        .into()
}

#[test]
fn facts_are_known_by_their_shape() {
    let explicit = recipe(Some((ToolLevel::FirstSentence, ParameterLevel::Explicit)));
    for (kind, text, is_plain) in [
        ("string", "Repository as owner/repo.", true),
        ("integer", "File size (MiB)", true),
        ("integer", "Amount in the smallest currency unit.", true),
        ("string", "Phone number in E.164.", true),
        ("integer", "Zero means unlimited.", true),
        ("string", "Uses main when absent.", true),
        ("string", "Package name@version to add.", true),
        ("string", "The thing that is to be worked on.", false),
        ("string", "Greeting in French.", true),
    ] {
        assert_eq!(under(&at(ToolLevel::Essential), kind, text), text);
        assert_eq!(
            under(&explicit, kind, text),
            if is_plain { text } else { "" }
        );
    }
    for recipe in [&at(ToolLevel::Essential), &explicit] {
        assert!(
            under(recipe, "string", "Log level (debug/info/warn).").contains("debug/info/warn")
        );
    }
    assert_eq!(
        under(&at(ToolLevel::Essential), "string", "The target item."),
        ""
    );
    for fact in [
        "Amounts are in pence.",
        "Call connect first.",
        "You mustn't include links.",
        "Mode is fast, slow or auto.",
        "The timeout is in seconds and the output is text.",
    ] {
        let text = format!("Does the work. {fact} It is good for many things.");
        assert_eq!(
            described(
                &text,
                &recipe(Some((ToolLevel::Essential, ParameterLevel::Explicit)))
            ),
            format!("Does the work. {fact}")
        );
    }
}

#[test]
fn a_short_text_is_safe_at_every_level() {
    for level in [
        ParameterLevel::None,
        ParameterLevel::Essential,
        ParameterLevel::Explicit,
        ParameterLevel::Remove,
    ] {
        let mut recipe = recipe(Some((ToolLevel::Remove, level)));
        let text = "The item, e.g. Paris";
        for (length, is_safe) in [(text.len(), true), (text.len() - 1, false)] {
            recipe.truncate.as_mut().unwrap().min_preserve_length = length;
            assert_eq!(
                [under(&recipe, "string", text), described(text, &recipe)].map(|t| t == text),
                [is_safe; 2]
            );
        }
    }
}

#[test]
fn examples_go_unless_essential_needs_them() {
    let whole = recipe(Some((ToolLevel::None, ParameterLevel::None)));
    for (text, left, is_telling) in [
        ("The item. Example: op(\"x\").", "The item.", true),
        ("The item (e.g., 'open', 'PAID')", "The item", true),
        ("The item. Example: New York", "The item.", false),
        ("The item, e.g. San Francisco", "The item", false),
        ("The item (e.g., \"Paris\", \"London\")", "The item", false),
        (
            "The item, e.g. Paris, that is the target.",
            "The item, that is the target.",
            false,
        ),
    ] {
        assert_eq!(described(text, &medium()), text);
        assert_eq!(
            [under(&whole, "string", text), described(text, &whole)],
            [left; 2]
        );
        assert_eq!(
            described(text, &at(ToolLevel::Essential)) == text,
            is_telling,
            "{text}"
        );
    }
}

#[test]
fn a_removed_description_is_not_empty() {
    assert_eq!(
        described(
            "Lists every file that is in a folder.",
            &at(ToolLevel::Remove)
        ),
        "list files"
    );
}

#[test]
fn random_text_never_grows_vanishes_or_miscounts() {
    let parts: Vec<_> = "説明|。|．| (| as |output|é|\u{301}|\u{a0}|\u{3000}|İ|. |.|\n|\r\n|  | |```|`|(|)|[|](http|'|'s|\"|e.g.|Examples:|- |1. |# |:|,|must| in | the | because |; | to use|ms|Word|AB|x|123|/|*/|**|Args:|p: |<example>|</example>|user: |Returns:|🎯 |Note: |Use this to |, including |{|}|=|“|”| (optional)|default ".split('|').collect();
    for seed in 0..3000 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let text: String = (0..rng.usize(1..40))
            .map(|_| parts[rng.usize(..parts.len())])
            .collect();
        let text = text + &" of the text".repeat(rng.usize(..2) * 30);
        assert_eq!(
            count_tokens(&text),
            tiktoken_rs::o200k_base_singleton()
                .encode_ordinary(&text)
                .len(),
            "{text:?}"
        );
        let tools = [tool(
            "t",
            &text,
            &json!({"properties": {"p": {"description": text}}}).to_string(),
        )];
        for level in [
            ToolLevel::None,
            ToolLevel::Essential,
            ToolLevel::FirstSentence,
        ] {
            let after = compressed(&tools, &at(level)).remove(0);
            assert!(signature(&after).starts_with("t("));
            Compressor::new(&tools, &[], &at(level)).cuts(0);
            signatures(&[&after]);
            share_text(
                &[&after, &tools[0], &after, &after],
                &at(level),
                Form::Definitions,
            );
            let shorter = after.description.unwrap();
            assert!(
                shorter.len() <= text.len() && shorter.trim().is_empty() == text.trim().is_empty(),
                "{text:?}"
            );
        }
    }
}
