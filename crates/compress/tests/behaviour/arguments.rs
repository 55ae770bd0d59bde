//! Checking a call's arguments.

use toolgate_compress::{BadArguments, Validator};

#[test]
fn faults_are_named_briefly() {
    let validator = Validator::new(Some(
        r#"{"properties":{"n":{"type":"integer"}},"required":["n"]}"#,
    ));
    assert_eq!(validator.check(r#" {"n":1} "#), Ok(()));
    assert!(matches!(
        validator.check(r#"{"n":"#),
        Err(BadArguments::Unparsable(_))
    ));
    assert!(
        matches!(validator.check(""), Err(BadArguments::Invalid(text)) if text.contains("required"))
    );
    let text = validator
        .check(&format!(r#"{{"n":"{}"}}"#, "é".repeat(9000)))
        .unwrap_err()
        .to_string();
    assert!(
        text.contains("n: ") && text.contains("integer") && text.len() < 200,
        "{text}"
    );
}

#[test]
fn an_unusable_schema_accepts_any_object() {
    for schema in [
        None,
        Some("{"),
        Some(r#"{"type":"dict"}"#),
        Some(r#"{"$ref":"elsewhere.json"}"#),
        Some(r##"{"$ref":"#"}"##),
    ] {
        let validator = Validator::new(schema);
        assert_eq!(validator.check(r#"{"a":1}"#), Ok(()));
        assert_eq!(validator.check(r#"{"a":1e999}"#), Ok(()));
        assert!(matches!(
            validator.check("[]"),
            Err(BadArguments::Invalid(_))
        ));
    }
}

#[test]
fn old_habits_are_understood() {
    let validator = Validator::new(Some(
        r#"{"properties":{"n":{"type":"number","nullable":true,"minimum":0,"exclusiveMinimum":true,"required":true},"t":{"items":[{"type":"string"}]}}}"#,
    ));
    for (arguments, is_valid) in [
        (r#"{"n":1,"t":["a",2]}"#, true),
        (r#"{"n":null}"#, true),
        (r#"{"n":0}"#, false),
        (r#"{"t":[1]}"#, false),
    ] {
        assert_eq!(validator.check(arguments).is_ok(), is_valid, "{arguments}");
    }
}

#[test]
fn a_wrong_choice_is_told_every_right_one() {
    let schema = r#"{"properties":{"day":{"enum":["mon","tue","wed","thu","fri"]}}}"#;
    let refusal = Validator::new(Some(schema)).check(r#"{"day":"Friday"}"#);
    let expected = r#"day: value is not one of ["mon","tue","wed","thu","fri"]"#;
    assert_eq!(refusal, Err(BadArguments::Invalid(expected.into())));
}
