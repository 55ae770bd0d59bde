//! The tools that come with the one that was asked for.
#![cfg(test)]

use std::sync::Arc;

use serde_json::json;
use toolgate_select::{Index, Limit, Namespaces, Query, Selection, Spending, Terms};

/// Each tool's name, description and required parameter.
const TOOLS: [(&str, &str, &str); 18] = [
    ("chat__archive", "Puts away.", "room_id"),
    ("chat__history", "Earlier talk in a room.", "room_id"),
    ("chat__list_rooms", "All of them.", ""),
    ("chat__shout", "Announces a text.", "roomId"),
    ("deck__add_slide", "Puts a picture in the show.", ""),
    ("deck__create_show", "Begins a show.", ""),
    ("deck__create_theme", "Begins a look for a show.", ""),
    ("deck__count", "The length of the show.", ""),
    ("geo__altitude", "The height of a point.", "latitude"),
    ("geo__geocode", "Places a street.", "street"),
    ("geo__about", "The version.", ""),
    ("web__close", "Ends it.", ""),
    ("web__navigate", "Goes somewhere.", "address"),
    ("web__navigate_back", "Returns.", ""),
    ("web__screenshot", "A capture.", ""),
    ("other__list_rooms", "Those of a hotel.", ""),
    ("add_observations", "Extends the knowledge graph.", ""),
    ("read_graph", "All of the knowledge graph.", ""),
];

fn select(request: &str, limit: Limit, costs: &[u32]) -> Vec<&'static str> {
    let terms = TOOLS.map(|(name, description, required)| {
        let schema = json!({"required": [required]}).to_string();
        Arc::new(Terms::of(name, description, &schema))
    });
    let namespaces = Namespaces::find(&TOOLS.map(|tool| tool.0), |_| None);
    let picks = Index::new(&terms, &namespaces)
        .select(
            &Selection {
                query: &Query::new(&[request]),
                vectors: None,
                eligible: &[],
                offered: &[],
                called: &[],
                usage: &[],
                costs,
                short_costs: &[],
                is_first: true,
                spending: Spending::Regardless,
                limit,
                similarity_threshold: 0.3,
                frequency_weight: 0.0,
            },
            &[],
        )
        .0;
    picks.iter().map(|pick| TOOLS[pick.tool].0).collect()
}

#[test]
fn what_must_come_before_a_tool_ranks_next_to_it() {
    for (request, expected) in [
        ("shout this text", ["chat__shout", "chat__list_rooms"]),
        ("a slide picture", ["deck__add_slide", "deck__create_show"]),
        ("altitude and height", ["geo__altitude", "geo__geocode"]),
        ("capture a screenshot", ["web__screenshot", "web__navigate"]),
    ] {
        assert_eq!(select(request, Limit::Count(2), &[]), expected);
    }
}

#[test]
fn a_wish_to_be_remembered_brings_a_memory() {
    for (request, expected) in [
        ("Keep in mind that I like tea", "add_observations"),
        ("Do you remember my cat?", "read_graph"),
    ] {
        assert!(select(request, Limit::Count(2), &[]).contains(&expected));
    }
}

#[test]
fn a_doubtful_large_tool_leaves_its_room_to_small_ones() {
    let request = "shout an announcement about a hotel";
    let ranked = select(request, Limit::Count(10), &[]);
    let (sure, doubtful) = (ranked[2], ranked[3]);
    // The large one would fit, but not with all the small ones.
    let fitted = |large: &str| {
        let costs = TOOLS.map(|tool| if tool.0 == large { 5000 } else { 50 });
        select(request, Limit::Tokens(5150), &costs)
    };
    assert!(fitted(sure).contains(&sure));
    let fitted = fitted(doubtful);
    assert!(
        fitted.len() == ranked.len() - 1 && !fitted.contains(&doubtful),
        "{fitted:?}"
    );
}
