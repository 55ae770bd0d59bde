//! Replies whose calls and reasoning the server should have taken out of the text.

use toolgate_mend::examples::Shown;

use super::*;

const BARE: &str = r#"{"name": "bash", "arguments": {"command": "ls"}}"#;

/// The user's words. `book` is a tool of the gateway's own.
struct Asking(&'static str);

impl Schemas for Asking {
    fn parameters(&self, tool: &str) -> Option<&str> {
        Tools.parameters(tool)
    }

    fn has_name_starting(&self, start: &str) -> bool {
        Tools.has_name_starting(start)
    }

    fn is_private(&self, tool: &str) -> bool {
        tool == "book"
    }

    fn is_meant(&self, call: &Shown) -> bool {
        call.answers(self.0)
    }

    fn asks_for(&self, tag: &str) -> bool {
        self.0.contains(tag)
    }
}

fn mender(request: &'static str, calls: Expected) -> CallParser {
    let settings = Settings {
        calls,
        sets_reasoning_apart: true,
        calls_in_reasoning: false,
    };
    CallParser::new(Arc::new(Asking(request)), settings)
}

/// The reasoning and the pieces, with chunks of `size` characters skimmed where they can be.
fn cut(mut parser: CallParser, reply: &str, size: usize) -> (String, Vec<Piece>) {
    let (mut out, characters) = (Vec::new(), Vec::from_iter(reply.chars()));
    for chunk in characters.chunks(size).map(String::from_iter) {
        match parser.skim(&chunk) {
            true => piece::push_text(&mut out, &chunk),
            false => parser.push(&chunk, &mut out),
        }
    }
    parser.finish(&mut out);
    (parser.take_reasoning(), out)
}

#[track_caller]
fn mended(request: &'static str, calls: Expected, reply: &str) -> (String, Vec<Piece>) {
    let whole = cut(mender(request, calls), reply, usize::MAX);
    for size in 1..8 {
        assert_eq!(cut(mender(request, calls), reply, size), whole);
    }
    whole
}

fn stray(request: &'static str, reply: &str) -> Vec<Piece> {
    mended(request, Expected::Apart, reply).1
}

#[test]
fn other_tags_hold_a_call_but_not_a_definition() {
    for reply in [
        format!("<TOOLCALL>[{BARE}]</TOOLCALL>"),
        format!("<|tool_call|>[{BARE}]"),
        format!("<tools>\n{BARE}\n</tools>"),
        format!("<function_call>{BARE}</function_call>"),
        r#"<seed:tool_call><function=bash>{"command": "ls"}</function></seed:tool_call>"#
            .to_owned(),
    ] {
        assert_eq!(stray("", &reply), [ls()], "{reply}");
    }
    let schema = r#"{"type": "object", "properties": {}}"#;
    let listed = format!(r#"<tools>{{"name": "bash", "parameters": {schema}}}</tools>"#);
    assert_eq!(stray("", &listed), [Piece::Text(listed.clone())]);
}

#[test]
fn a_call_that_the_server_missed_is_one_unless_it_is_spoken_of() {
    for before in [
        "",
        "I will look.\n\n",
        "Next: ",
        "It looks like the path is wrong:\n",
        "Let me see what the folder looks like:\n",
        "I list it so you can see:\n",
        "Let me look",
        "Let me look at `a` ",
    ] {
        let said = (!before.is_empty()).then(|| text(before));
        let pieces = Vec::from_iter(said.into_iter().chain([ls()]));
        assert_eq!(stray("", &format!("{before}{LS}\n")), pieces, "{before}");
    }
    for reply in [
        format!("A call looks like this:\n{LS}"),
        format!("For example:\n\n{LS}\n\nThat lists files."),
        format!("Models write {LS} to list files."),
        format!("You can write {LS}"),
        format!("Here is an example.\n\n{LS}"),
        format!("## Example\n{LS}\nThe name comes first."),
        format!("{LS}\nThat is only an example."),
        format!("My plan:\n{LS}\nShall I go ahead?"),
        format!("It says:\n> {}", block(BARE)),
        format!("It says:\n\n    {}", block(BARE)),
        block(r#"{"name": "launch", "arguments": {}}"#),
    ] {
        assert_eq!(stray("", &reply), [text(&reply)]);
    }
}

#[test]
fn json_in_code_or_before_prose_is_a_call_only_where_it_cannot_be_an_example() {
    let fenced = format!("```json\n{BARE}\n```");
    for calls in [Expected::Apart, Expected::InText] {
        let read = |request, reply: &str| mended(request, calls, reply).1;
        assert_eq!(read("List the files.", &fenced), [ls()]);
        assert_eq!(read("List what package.json names.", &fenced), [ls()]);
        assert_eq!(
            read("List twice.", &format!("{fenced}\n{fenced}\n")),
            [ls(), ls()]
        );
        assert_eq!(
            read("List the files.", &format!("{BARE}\nThis lists them.")),
            [ls(), text("This lists them.")]
        );
        assert_eq!(
            read(
                "Run ls.",
                &format!("I will run it:\n{fenced}\n\nOne moment.")
            ),
            [text("I will run it:\n"), ls(), text("One moment.")]
        );
        for (request, reply) in [
            ("Show me an example of a call.", fenced.clone()),
            ("How do I run ls?", format!("With this:\n{fenced}")),
            ("Go ahead.", format!("I will run it:\n{fenced}")),
            ("Is ls safe?", format!("No. Never send this:\n{fenced}")),
            ("Explain.", format!("For example:\n{LS}\nThat lists files.")),
            ("Explain.", format!("It wrote:\n> {}", block(BARE))),
            ("Run ls.", format!("The form is:\n{fenced}")),
            ("Run ls.", format!("{fenced}\nShall I go on?")),
            ("Run ls.", format!("{fenced}\n{}", "It lists. ".repeat(200))),
            ("Run ls.", format!("```json\n{BARE}\n// and more\n```")),
            ("Run ls.", format!("```\n{LS}\n```")),
        ] {
            assert_eq!(read(request, &reply), [text(&reply)]);
        }
        let [said, made] = &read("Run ls.", &format!("{fenced}\n{LS}"))[..] else {
            panic!("a call that is shown and then made is one call");
        };
        assert!(matches!(said, Piece::Text(it) if it.trim_end() == fenced) && *made == ls());
    }
}

#[test]
fn a_call_to_a_tool_that_the_reader_does_not_know_is_no_example() {
    let own = r#"{"name": "book", "arguments": {}}"#;
    for reply in [
        format!("Like so:\n```json\n{own}\n```"),
        format!("I use `{own}` now."),
    ] {
        let pieces = mended("Give an example.", Expected::InText, &reply).1;
        assert!(pieces.contains(&call("book", "{}")), "{pieces:?}");
        assert!(!format!("{pieces:?}").contains('`'), "{pieces:?}");
    }
}

#[test]
fn reasoning_that_starts_the_answer_is_set_apart() {
    for calls in [Expected::Nowhere, Expected::Apart, Expected::InText] {
        for (reply, thought) in [
            ("\n<think>\nA < b.</think>\n\nSeven.", "A < b."),
            ("◁think▷Hm◁/think▷Seven.", "Hm"),
            ("<thinking>Hm</thinking> <think>.</think> Seven.", "Hm."),
            ("<think>\n\n</think>\n\nSeven.", ""),
            ("</think>Seven.", ""),
        ] {
            let expected = (thought.to_owned(), vec![text("Seven.")]);
            assert_eq!(mended("", calls, reply), expected, "{reply}");
        }
        for (request, reply) in [
            (
                "",
                "It skips <think>a</think> <think>b</think> and <thinking>c</thinking>.",
            ),
            ("", "It ends in </think> always."),
            (
                "Reason in <reasoning> tags.",
                "<reasoning>Hm</reasoning>Seven.",
            ),
        ] {
            assert_eq!(
                mended(request, calls, reply),
                (String::new(), vec![text(reply)])
            );
        }
    }
}

#[test]
fn reasoning_that_the_template_opened_is_set_apart_in_a_whole_reply() {
    for (reply, thought, answer) in [
        ("Hm.\n</think>\n\nSeven.", "Hm.\n", "Seven."),
        ("Hm.</think>Seven.", "Hm.", "Seven."),
        ("Use </think> there.", "", "Use </think> there."),
    ] {
        let (mut parser, mut out) = (mender("", Expected::Apart), Vec::new());
        parser.push_whole(reply, &mut out);
        parser.finish(&mut out);
        assert_eq!(
            (&*parser.take_reasoning(), out),
            (thought, vec![text(answer)])
        );
    }
}

#[test]
fn definitions_that_are_recited_until_the_limit_are_no_call() {
    let schema = r#""parameters": {"type": "object", "properties": {"command": {"type": "str"#;
    let whole = format!(r#"{{"name": "bash", "description": "Runs.", {schema}ing"}}}}}}}}"#);
    for reply in [
        format!(r#"{{"name": "bash", {schema}"#),
        format!(r#"{{"type": "function", "function": {{"name": "bash", {schema}"#),
        format!("{OPEN}\n{whole}\n{whole}\n{}", &whole[..40]),
        format!("{OPEN}\n{}", &whole[..36]),
        format!("{OPEN}bash(command: string) Runs.\nbook(nights: integer, pets?"),
    ] {
        assert_eq!(parse(&reply), [text(&reply)]);
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 500,
        rng_seed: RngSeed::Fixed(28),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn skimming_and_cutting_change_nothing(
        parts in prop::collection::vec(prop_oneof![
            fragments().prop_map(|it| it[..it.len().min(3)].concat()),
            prop::sample::select(vec![BARE, "```json\n", "\n```", "Look. ", "so ", "For example:"]).prop_map(String::from),
        ], 0..10),
        size in 1..9_usize,
        calls in prop::sample::select(vec![Expected::Nowhere, Expected::Apart, Expected::InText]),
    ) {
        let (reply, parser) = (parts.concat(), || mender("Run ls.", calls));
        prop_assert_eq!(cut(parser(), &reply, size), cut(parser(), &reply, usize::MAX));
    }
}
