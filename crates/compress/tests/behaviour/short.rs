//! Short signatures, and whether their reader misses a rule.

use toolgate_compress::short_signature;

use crate::tool;

#[test]
fn a_short_signature_has_names_plain_types_and_required_choices() {
    let schema = r##"{"required":["mode","to"],"$defs":{"place":{"properties":{"city":{}}}},"properties":{
        "mode":{"enum":["air","sea"]},"to":{"$ref":"#/$defs/place"},"note":{"type":["string","null"]},
        "sizes":{"type":"array","items":{"type":"integer","minimum":1}}}}"##;
    let summary = "Sends a parcel abroad, with whichever carrier is cheapest on that day.";
    let short = short_signature(&tool("ship", summary, schema), summary);
    assert_eq!(
        short.line,
        "ship(mode: 'air'|'sea', to: object, note?, sizes?: integer[]) // Sends a parcel abroad"
    );
}

#[test]
fn any_unseen_text_default_or_format_may_be_a_rule() {
    let summary = "Bills a customer.";
    for (more, property, omits) in [
        ("", r#"{"type":"integer","minimum":1}"#, false),
        ("", r#"{"description":"The amount to charge."}"#, false),
        ("", r#"{"description":"In cents."}"#, true),
        ("", r#"{"default":5}"#, true),
        ("", r#"{"format":"decimal"}"#, true),
        (" 只能调用一次", "{}", true),
    ] {
        let schema = format!(r#"{{"properties":{{"amount":{property}}}}}"#);
        let short = short_signature(
            &tool("charge", &format!("{summary}{more}"), &schema),
            summary,
        );
        assert_eq!(short.omits_rules, omits, "{more} {property}");
        assert!(short.name_omits_rules);
    }
}

#[test]
fn a_schema_that_refers_to_itself_ends() {
    let schema = r##"{"properties":{"a":{"$ref":"#/properties/a"}}}"##;
    assert_eq!(
        short_signature(&tool("f", "", schema), "").line,
        "f(a?: any)"
    );
}
