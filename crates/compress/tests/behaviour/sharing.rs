//! Text that tools repeat is stated once.

use serde_json::json;
use toolgate_compress::{Form, Reason, Recipe, Tool, share_text};

use crate::{medium, taking, text_of, tool};

const RULES: &str = "Amounts are in pence. A refund cannot be undone, so confirm it with the user.";
const KEY: &str = "Key of a ledger from list_ledgers, never its numeric identifier";

fn ledger_tools() -> Vec<Tool> {
    let make = |verb| {
        let key = json!({"key": {"description": KEY}});
        taking(verb, &format!("{verb} an entry. {RULES}"), key)
    };
    ["Adds", "Voids", "Moves", "Splits"].map(make).into()
}

fn shared(tools: &[Tool], recipe: &Recipe, form: Form) -> Vec<Tool> {
    let results = share_text(&tools.iter().collect::<Vec<_>>(), recipe, form);
    let pairs = results.into_iter().zip(tools);
    pairs
        .map(|(it, tool)| it.map_or_else(|| tool.clone(), |it| it.tool))
        .collect()
}

fn descriptions(tools: &[Tool]) -> Vec<String> {
    let after = shared(tools, &medium(), Form::Definitions);
    after
        .into_iter()
        .filter_map(|tool| tool.description)
        .collect()
}

#[test]
fn the_first_tool_of_any_list_states_what_the_others_refer_to() {
    let tools = ledger_tools();
    for listed in [&tools[..], &tools[1..]] {
        let after = shared(listed, &medium(), Form::Definitions);
        let own = |at: usize| format!("{} an entry.", listed[at].name);
        assert_eq!(
            after[0].description,
            Some(format!("{} [Note A: {RULES}]", own(0)))
        );
        assert_eq!(text_of(&after[0], "key"), format!("[Note B: {KEY}]"));
        assert_eq!(after[2].description, Some(format!("{} See note A", own(2))));
        assert_eq!(text_of(&after[2], "key"), "See note B");
    }
    assert_eq!(
        shared(&tools[..2], &medium(), Form::Definitions),
        tools[..2]
    );
    let results = share_text(
        &tools.iter().collect::<Vec<_>>(),
        &medium(),
        Form::Definitions,
    );
    let cut = &results[1].as_ref().unwrap().cuts[1];
    assert_eq!(
        (cut.parameter.as_deref(), &*cut.text, cut.reason),
        (Some("key"), KEY, Reason::Shared)
    );
}

#[test]
fn signatures_number_their_notes_and_leave_parameters_to_named_types() {
    let after = shared(&ledger_tools(), &medium(), Form::Signatures);
    assert_eq!(
        after[1].description.as_deref(),
        Some("Voids an entry. See note 1")
    );
    assert_eq!(text_of(&after[1], "key"), KEY);
}

#[test]
fn preserved_tools_and_other_recipes_take_no_part() {
    let mut tools = ledger_tools();
    for recipe in [
        Recipe {
            dedupe: false,
            ..medium()
        },
        Recipe {
            truncate: None,
            ..medium()
        },
    ] {
        assert_eq!(shared(&tools, &recipe, Form::Definitions), tools);
    }
    tools[0].preserve = true;
    let after = shared(&tools, &medium(), Form::Definitions);
    assert_eq!(after[0], tools[0]);
    assert!(after[1].description.as_ref().unwrap().contains(RULES));
}

#[test]
fn a_description_is_never_only_a_reference() {
    let text = format!("Runs one query against the ledger of the current team. {RULES}");
    let after = descriptions(&["a", "b", "c"].map(|name| tool(name, &text, "")));
    assert_eq!(
        after[2],
        "Runs one query against the ledger of the current team. See note A"
    );
}

#[test]
fn a_list_of_values_is_shared_whole_or_not_at_all() {
    let values =
        "Modes:\n- slow: checks every single entry against its receipt\n- fast: checks none";
    let make = |(name, more)| tool(name, &format!("Does {name}.\n{values}{more}"), "");
    let same = [("a", ""), ("b", ""), ("c", "")].map(make);
    assert_eq!(descriptions(&same)[2], "Does c.\nSee note A");
    let differing = [("a", "\n- x: 1"), ("b", "\n- y: 2"), ("c", "\n- z: 3")].map(make);
    assert!(
        descriptions(&differing)
            .iter()
            .all(|it| it.contains(values))
    );
}

#[test]
fn a_label_that_the_client_uses_is_skipped() {
    let mut tools = ledger_tools();
    tools.push(tool("own", "See note A.", ""));
    assert_eq!(descriptions(&tools)[1], "Voids an entry. See note B");
}

#[test]
fn a_description_does_not_grow_past_1024_characters() {
    let mut tools = ledger_tools();
    tools[0].description = Some(format!("{}. {RULES}", "A".repeat(1020 - RULES.len())));
    let after = descriptions(&tools);
    assert_eq!(Some(&after[0]), tools[0].description.as_ref());
    assert!(after[1].contains("[Note ") && !after[2].contains(RULES));
}

#[test]
fn putting_the_notes_back_gives_the_original() {
    let parts = [
        "Amounts are always counted in pence, never in pounds.",
        "A refund cannot be undone once the ledger has closed.",
        "説明を読み込んで、その内容を返します。必ず絶対パスを指定してください。",
        "\nRules:\n- Never void an entry that someone else has made\n- Keep every receipt for at least seven years\n",
        "\n- Always give the ledger that the entry belongs to\n",
        "\n# Limits\nAt most 100 entries fit in one call of any of these tools.\n",
        "\n```\nkey = value, one pair on each line of the block\n```\n",
        "Short.",
    ];
    let squeezed = |text: &str| text.replace(|c: char| c.is_whitespace() || c == '.', "");
    let mut notes_seen = 0;
    for seed in 0..300 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut make = |n| {
            let text: Vec<_> = (0..rng.usize(1..5))
                .map(|_| parts[rng.usize(..parts.len())])
                .collect();
            tool("t", format!("Does job {n}. {}", text.join(" ")).trim(), "")
        };
        let tools: Vec<_> = (0..6).map(&mut make).collect();
        let mut notes: Vec<(String, String)> = Vec::new();
        for (mut text, tool) in descriptions(&tools).into_iter().zip(&tools) {
            while let Some((before, rest)) = text.split_once("[Note ") {
                let (label, rest) = rest.split_once(':').unwrap();
                let (note, after) = rest.split_once(']').unwrap();
                notes.push((format!("See note {label}"), note.into()));
                text = [before, note, after].concat();
            }
            for (reference, note) in &notes {
                text = text.replace(reference, note);
            }
            assert_eq!(
                squeezed(&text),
                squeezed(tool.description.as_ref().unwrap())
            );
        }
        notes_seen += notes.len();
    }
    assert!(notes_seen > 100, "{notes_seen}");
}
