//! Which tools a request selects and a search finds.
#![cfg(test)]

use std::sync::Arc;

use proptest::prelude::{ProptestConfig, Strategy, any, prop, proptest};
use toolgate_select::{
    Detail, Index, Limit, Namespaces, Pick, Query, Selection, Spending, Terms, Vectors, only_reads,
};

type Tool<'a> = (&'a str, &'a str, &'a str);

const TOOLS: [Tool; 14] = [
    (
        "get_weather",
        "The forecast for a city.",
        r#"{"properties":{"unit":{"enum":["celsius","kelvin"]}}}"#,
    ),
    (
        "sendEmail",
        "Delivers a letter to a recipient.",
        r#"{"properties":{"description":{"description":"Byline"}}}"#,
    ),
    ("write_file", "Puts text on the disk.", ""),
    ("fetch_page", "Gets a URL.", "not JSON"),
    ("mcp__shop__checkout", "Pays for the basket.", "null"),
    ("mcp__shop__sign_on", "Opens a session.", "{}"),
    (
        "library_docs",
        "The manual of a package. Call resolve_id first.",
        "",
    ),
    ("resolve_id", "Maps a title to an identifier.", ""),
    (
        "ignite",
        "Part of the vehicle system, which drives the family car. It starts the engine.",
        "",
    ),
    (
        "pedal",
        "Part of the vehicle system, which drives the family car. It presses the brake.",
        "",
    ),
    (
        "latch",
        "Part of the vehicle system, which drives the family car. It locks the doors.",
        "",
    ),
    ("tool_a", "查询黄历宜忌", ""),
    ("help", "", ""),
    ("multiply", "Two numbers in, one out.", ""),
];

fn index(tools: &[Tool]) -> Index {
    let terms: Vec<_> = tools
        .iter()
        .map(|tool| Arc::new(Terms::of(tool.0, tool.1, tool.2)))
        .collect();
    Index::new(
        &terms,
        &Namespaces::find(&tools.iter().map(|tool| tool.0).collect::<Vec<_>>(), |_| {
            None
        }),
    )
}

fn defaults(query: &Query) -> Selection<'_> {
    Selection {
        query,
        vectors: None,
        eligible: &[true; TOOLS.len()],
        offered: &[],
        called: &[],
        usage: &[],
        costs: &[100; TOOLS.len()],
        short_costs: &[],
        is_first: true,
        spending: Spending::Regardless,
        limit: Limit::Tokens(1000),
        similarity_threshold: 0.3,
        frequency_weight: 0.3,
    }
}

fn names(picks: &[Pick]) -> Vec<&'static str> {
    picks.iter().map(|pick| TOOLS[pick.tool].0).collect()
}

fn select(selection: Selection) -> Vec<&'static str> {
    names(&index(&TOOLS).select(&selection, &[]).0)
}

fn select_for(turns: &[&str]) -> Vec<&'static str> {
    select(defaults(&Query::new(turns)))
}

fn only(tool: usize) -> [bool; TOOLS.len()] {
    std::array::from_fn(|position| position == tool)
}

#[test]
fn every_field_and_script_is_searched() {
    for (request, tool) in [
        ("forecasts", "get_weather"),
        ("in Kelvin", "get_weather"),
        ("email Ann", "sendEmail"),
        ("with a byline", "sendEmail"),
        ("the multiplication of 3 and 4", "multiply"),
        ("帮我看看黄历", "tool_a"),
        ("大阪の天気は", "get_weather"),
        ("keep it as notes/plan.md", "write_file"),
        ("summarise https://example.com/a", "fetch_page"),
    ] {
        assert_eq!(select_for(&[request]).first(), Some(&tool), "{request}");
    }
}

#[test]
fn small_talk_selects_nothing() {
    for request in ["", "Hi, how are you?", "Tell me a joke"] {
        assert_eq!(select_for(&[request]), [""; 0], "{request}");
    }
}

#[test]
fn a_polite_request_is_no_courtesy() {
    for request in [
        "Can you undo what I regret?",
        "Could you make it nicer?",
        "can you tidy it",
        "you forgot the attachment",
        "El saldo por favor",
    ] {
        assert!(!toolgate_select::is_courtesy(request), "{request}");
    }
}

#[test]
fn a_later_turn_that_asks_is_told_from_thanks_for_the_same_thing() {
    let later = |request| {
        let query = Query::new(&[request]);
        select(Selection {
            is_first: false,
            spending: Spending::Free,
            limit: Limit::Tokens(300),
            ..defaults(&query)
        })
    };
    for (request, tool) in [
        ("fetch that", "fetch_page"),
        ("perfect now lock the doors", "latch"),
        ("мені погоду", "get_weather"),
    ] {
        assert!(later(request).contains(&tool), "{request}");
    }
    for thanks in [
        "Спасибо за погоду",
        "Danke für die E-Mail",
        "The forecast looks good, I can pack now.",
    ] {
        assert_eq!(later(thanks), [""; 0], "{thanks}");
    }
}

#[test]
fn a_follow_up_leans_on_earlier_turns_and_a_new_subject_leads() {
    assert_eq!(
        select_for(&["Weather in Oslo?", "And in Rome?"]),
        ["get_weather"]
    );
    assert_eq!(
        select_for(&["Weather in Oslo?", "Email it to Ann"]),
        ["sendEmail", "get_weather"]
    );
}

#[test]
fn steps_that_nobody_names_come_with_their_relatives() {
    assert_eq!(
        select_for(&["checkout my basket"]),
        ["mcp__shop__checkout", "mcp__shop__sign_on"]
    );
    assert_eq!(
        select_for(&["the package manual"]),
        ["library_docs", "resolve_id"]
    );
    assert_eq!(
        select_for(&["start the engine"]),
        ["ignite", "pedal", "latch"]
    );
}

#[test]
fn offered_tools_use_up_the_limit_and_ineligible_ones_do_not() {
    let query = Query::new(&["start the engine"]);
    for limit in [Limit::Count(2), Limit::Tokens(299)] {
        let limited = Selection {
            limit,
            ..defaults(&query)
        };
        assert_eq!(
            select(Selection {
                offered: &only(8).map(|is| if is { Detail::Whole } else { Detail::Name }),
                ..limited
            }),
            ["pedal"]
        );
        assert_eq!(
            select(Selection {
                eligible: &only(8).map(|is| !is),
                ..limited
            }),
            ["pedal", "latch"]
        );
    }
}

#[test]
fn a_tool_too_large_for_the_budget_does_not_block_the_rest() {
    let query = Query::new(&["start the engine"]);
    let costs = only(8).map(|large| if large { u32::MAX } else { 10 });
    assert_eq!(
        select(Selection {
            costs: &costs,
            ..defaults(&query)
        }),
        ["pedal", "latch"]
    );
}

#[test]
fn a_higher_threshold_selects_fewer() {
    let query = Query::new(&["start the engine"]);
    let count = |similarity_threshold| {
        select(Selection {
            similarity_threshold,
            ..defaults(&query)
        })
        .len()
    };
    assert_eq!([0.0, 0.3, 0.8].map(count), [10, 3, 1]);
}

#[test]
fn usage_reorders_but_never_excludes() {
    let query = Query::new(&["start the engine"]);
    let picks = select(Selection {
        usage: &[(9, 500), (99, 1)],
        frequency_weight: 0.9,
        ..defaults(&query)
    });
    assert_eq!(picks, ["pedal", "ignite", "latch"]);
}

#[test]
fn usage_alone_takes_no_room_that_a_better_tool_lacked() {
    let query = Query::new(&["start the engine"]);
    let offers_the_used_tool = |costs: &[u32]| {
        let picks = select(Selection {
            usage: &[(0, 1)],
            frequency_weight: 0.3,
            costs,
            ..defaults(&query)
        });
        picks.contains(&"get_weather")
    };
    assert!(offers_the_used_tool(&[10; TOOLS.len()]));
    let costs = only(8).map(|large| if large { u32::MAX } else { 10 });
    assert!(!offers_the_used_tool(&costs));
}

#[test]
fn the_room_that_usage_alone_may_not_take_goes_to_a_tool_that_is_asked_for() {
    let query = Query::new(&["start the engine"]);
    let costs = only(8).map(|large| if large { u32::MAX } else { 600 });
    let picks = |usage| {
        select(Selection {
            usage,
            costs: &costs,
            similarity_threshold: 0.1,
            frequency_weight: 0.45,
            ..defaults(&query)
        })
    };
    assert_eq!(picks(&[]).len(), 1);
    assert_eq!(picks(&[(0, 1)]), picks(&[]));
}

#[test]
fn vectors_find_what_words_miss_and_unfit_ones_are_ignored() {
    let query = Query::new(&["umbrella?"]);
    let tools = only(0).map(|near| Arc::<[f32]>::from(if near { [1.0, 0.0] } else { [0.0, 1.0] }));
    let with = |query_vectors: &[Arc<[f32]>]| {
        select(Selection {
            vectors: Some(Vectors {
                tools: &tools,
                query: query_vectors,
            }),
            ..defaults(&query)
        })
    };
    assert_eq!(with(&[Arc::from([1.0, 0.0])]), ["get_weather"]);
    assert!(with(&[Arc::from([1.0, 0.0, 0.0])]).is_empty() && with(&[]).is_empty());
}

#[test]
fn a_model_whose_cosines_are_all_high_works_too() {
    let query = Query::new(&["umbrella?"]);
    let at = |cosine: f32| Arc::<[f32]>::from([cosine, (1.0 - cosine * cosine).sqrt()]);
    let vectors = Vectors {
        tools: &only(0).map(|near| at(if near { 0.88 } else { 0.8 })),
        query: &[at(1.0)],
    };
    assert_eq!(
        select(Selection {
            vectors: Some(vectors),
            ..defaults(&query)
        }),
        ["get_weather"]
    );
}

#[test]
fn embedded_texts_leave_out_a_shared_preamble() {
    let texts = index(&TOOLS).embedding_texts();
    assert_eq!(texts[0], "get weather: The forecast for a city. (unit)");
    assert_eq!(texts[8], "ignite: It starts the engine.");
}

#[test]
fn a_huge_history_gives_few_short_texts_and_its_request_is_still_read() {
    let turn = "Lorem ipsum dolor, sit amet. ".repeat(50_000) + "Get the weather forecast.";
    let query = Query::new(&[turn.as_str(); 1000]);
    let texts = query.embedding_texts();
    assert!(texts.len() <= 9 && texts.iter().all(|text| text.len() < 1000));
    assert_eq!(select(defaults(&query))[0], "get_weather");
}

#[test]
fn a_search_finds_by_words_and_by_exact_name() {
    let index = index(&TOOLS);
    assert_eq!(names(&index.search("lock the doors", None, 1)), ["latch"]);
    assert_eq!(names(&index.search("Help", None, 5)), ["help"]);
    assert!(index.search("zebra", None, 5).is_empty());
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64,
        rng_seed: prop::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn the_catalogues_order_changes_nothing(tools in prop::strategy::Just(TOOLS.to_vec()).prop_shuffle()) {
        let query = Query::new(&["Start the engine, then checkout and email the forecast"]);
        let selection = Selection { similarity_threshold: 0.0, ..defaults(&query) };
        let scored = |tools: &[Tool<'static>]| -> Vec<_> {
            index(tools).select(&selection, &[]).0.iter().map(|pick| (tools[pick.tool].0, pick.score)).collect()
        };
        assert_eq!(scored(&tools), scored(&TOOLS));
    }

    #[test]
    fn any_text_gives_scores_from_zero_to_one(
        tools in prop::collection::vec(any::<(String, String, String)>(), 0..6),
        turn in any::<String>(),
    ) {
        let tools: Vec<Tool> = tools.iter().map(|tool| (&*tool.0, &*tool.1, &*tool.2)).collect();
        let query = Query::new(&[&turn, tools.first().map_or("", |tool| tool.1)]);
        let picks = index(&tools).select(&Selection { similarity_threshold: 0.0, ..defaults(&query) }, &[]).0;
        assert_eq!(picks.len(), tools.len());
        assert!(picks.iter().all(|pick| (0.0..=1.0).contains(&pick.score)));
    }
}

#[test]
fn a_tool_that_is_named_is_offered_past_any_limit() {
    for (request, named) in [
        ("`help`", &["help"][..]),
        (
            "Thanks! These are good: latch, pedal, help.",
            &["help", "latch", "pedal"],
        ),
        ("- multiply\n- ignite", &["ignite", "multiply"]),
        (
            "-multiply\n_pedal_ and ignite--now",
            &["ignite", "multiply", "pedal"],
        ),
        (r#"{"steps":"one\nlatch"}"#, &["latch"]),
        ("nimm bitte latch dafür", &["latch"]),
        ("用checkout吧", &["mcp__shop__checkout"]),
        ("Thanks for the help", &[]),
    ] {
        let query = Query::new(&[request]);
        let mut picks = select(Selection {
            limit: Limit::Tokens(1),
            spending: Spending::Free,
            is_first: false,
            ..defaults(&query)
        });
        picks.sort_unstable();
        assert_eq!(picks, named, "{request}");
    }
    let found = names(&index(&TOOLS).search("weather, `help` and latch", None, 1));
    assert!(
        found.contains(&"help") && found.contains(&"latch"),
        "{found:?}"
    );
}

#[test]
fn a_name_of_any_spelling_is_found_in_the_middle_of_a_long_turn() {
    let tools = ["vault.seal", "ops/drain", "größe_ändern", "seal_all"].map(|it| (it, "Rare.", ""));
    let pasted = "The minutes of the meeting go on. ".repeat(2000);
    for (position, (name, ..)) in tools.into_iter().enumerate() {
        let query = Query::new(&[&format!("{pasted} then tools.{name}, please. {pasted}")]);
        let selection = Selection {
            limit: Limit::Tokens(1),
            ..defaults(&query)
        };
        let (picks, _) = index(&tools).select(&selection, &[]);
        assert_eq!(Vec::from_iter(picks.iter().map(|it| it.tool)), [position]);
    }
}

#[test]
fn a_request_in_other_words_spends_the_budget_on_tools_of_its_meaning() {
    for (request, tool) in [
        ("will it rain or snow?", "get_weather"),
        ("unlock my automobile", "latch"),
    ] {
        let query = Query::new(&[request]);
        let picks = select(Selection {
            spending: Spending::Free,
            limit: Limit::Tokens(300),
            ..defaults(&query)
        });
        assert!(picks.len() == 3 && picks.contains(&tool), "{picks:?}");
    }
}

#[test]
fn a_tool_only_reads_if_its_name_text_and_schema_all_say_so() {
    let program = r#"{"properties":{"sql":{}}}"#;
    let switch = |last| format!(r#"{{"properties":{{"method":{{"enum":["get","{last}"]}}}}}}"#);
    for (name, description, parameters, reads) in [
        ("list_rooms", "All of them.", "", true),
        ("weather", "Returns the forecast.", "", true),
        ("archive_list", "Puts a list away.", "", false),
        ("get_or_create_room", "Gives a room.", "", false),
        ("read_message", "Gives it, and marks it as seen.", "", false),
        ("fetch_rows", "Gives rows.", program, false),
        ("zimmer", "Löscht ein Zimmer.", "", false),
        ("view_create", "Creates a view.", "", false),
        ("fetch_parcel", "Pops the next parcel.", "", false),
        ("get_token", "Rotate the token.", "", false),
        ("search_replace", "", "", false),
        ("compute_reset", "Cold boot of a machine.", "", false),
        ("get_rooms", "查询所有房间", "", true),
        ("get_rooms", "查询并删除房间", "", false),
        ("return_book", "Returns a book.", "", false),
        ("check_guest", "Check out a guest.", "", false),
        ("trip_check_in", "Check in online.", "", false),
        ("search_in_files", "Search in files.", "", true),
        ("list_flat", "List a flat for sale.", "", false),
        ("list_rooms", "Lists a guest's rooms.", "", true),
        ("tidy", "Find twins and fuse them.", "", false),
        ("panes", "List, create or close panes.", "", false),
        (
            "get_room",
            "Gets a room, making a new one if need be.",
            "",
            false,
        ),
        ("get_lamp", "Gets a lamp.", &switch("set_on"), false),
        ("get_lamp", "Gets a lamp.", &switch("get_colour"), true),
        ("listCharges", "List the charges of a guest.", "", true),
        ("get_terms_and_rates", "Details of a stay.", "", true),
        ("list_builds", "List builds and runs.", "", true),
        (
            "check_stock",
            "Use this tool to check what is left.",
            "",
            true,
        ),
        ("page_get", "Wiki | Retrieve a page", "", true),
    ] {
        let found = only_reads(name, description, description, parameters);
        assert_eq!(found, reads, "{name}");
    }
}
