//! Settings are read as written, and mistakes are named by key.

use toolgate_config::decisions::{Invalid, RoutingSettings, TriageSettings};

fn keys(found: Vec<Invalid>) -> String {
    found
        .into_iter()
        .map(|invalid| invalid.key)
        .collect::<Vec<_>>()
        .join(" ")
}

#[test]
fn every_routing_mistake_is_reported() {
    let yaml = "{ dropBelow: 2, timeout: 0, decider: { provider: ollama, fallback: 'ftp://a' }, \
        groups: { all: { matcher: a, when: w }, b: { matcher: '(' }, \
        c: { matcher: c, keywords: [ok, '/(/'] } } }";
    let found = serde_saphyr::from_str::<RoutingSettings>(yaml)
        .unwrap()
        .validate();
    let expected = "drop_below timeout groups.all groups.b.matcher groups.b groups.c.keywords.1 \
        decider.fallback.base_url";
    assert_eq!(keys(found), expected);
}

#[test]
fn every_triage_mistake_is_reported() {
    let yaml = "{ matcher: '(', secrets: ['[a'], thresholds: { allow_confidence: 80 }, \
        decider: { decision: { questions: { risk: { type: noul, instructions: i } } } } }";
    let found = serde_saphyr::from_str::<TriageSettings>(yaml)
        .unwrap()
        .validate();
    assert_eq!(
        keys(found),
        "thresholds.allow_confidence decider.base_url decider.decision.questions.risk matcher \
         secrets.0"
    );
}

#[test]
fn settings_survive_a_round_trip_in_order() {
    let yaml = "{ timeout: 1.5, groups: { z: { matcher: z }, a: { matcher: a } }, \
        decider: { fallback: b.yaml, \
        decision: { questions: { q: { type: choice, instructions: i, criteria: { later: null, \
        earlier: text } } } } } }";
    let settings: RoutingSettings = serde_saphyr::from_str(yaml).unwrap();
    assert_eq!(
        (settings.timeout.0.as_millis(), &*settings.groups.0[0].0),
        (1500, "z")
    );
    assert_eq!(
        serde_json::from_str::<RoutingSettings>(&serde_json::to_string(&settings).unwrap())
            .unwrap(),
        settings
    );
}
