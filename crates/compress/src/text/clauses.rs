//! Cuts a sentence down to the clauses that hold its facts. What stays is never reworded.

use std::borrow::Cow;

use super::{cues, words};

/// A longer sentence is left whole, which bounds the work of judging each way to cut it.
const MAX_BYTES: usize = 600;

/// The places outside brackets and quotes where one of `marks` stands, each with that mark.
fn joints<'m>(text: &str, marks: &[&'m str]) -> Vec<(usize, &'m str)> {
    let (mut found, mut depth, mut quote, mut previous) = (Vec::new(), 0usize, None, b' ');
    for (at, byte) in text.bytes().enumerate().filter(|_| text.len() <= MAX_BYTES) {
        match (quote, byte) {
            (Some(open), _) => quote = (open != byte).then_some(open),
            (None, b'"' | b'`') => quote = Some(byte),
            (None, b'\'') if !previous.is_ascii_alphanumeric() => quote = Some(byte),
            (None, b'(' | b'[' | b'{') => depth += 1,
            (None, b')' | b']' | b'}') => depth = depth.saturating_sub(1),
            (None, b' ' | b',' | b';') if depth == 0 => {
                found.extend(
                    marks
                        .iter()
                        .find(|mark| text[at..].starts_with(**mark))
                        .map(|mark| (at, *mark)),
                );
            }
            _ => {}
        }
        previous = byte;
    }
    found
}

fn end_at(text: &mut Cow<str>, at: usize) {
    *text = format!(
        "{}{}",
        &text[..at],
        if text.ends_with('.') { "." } else { "" }
    )
    .into();
}

/// Removes a closing reason: of "Never poll, because it is slow", the rule is enough.
pub fn drop_reason(text: &mut Cow<str>) {
    const REASONS: [&str; 12] = [
        ", because ",
        " because ",
        ", since ",
        ", as it ",
        " as it ",
        ", as this ",
        " as this ",
        ", so that ",
        " so that ",
        " in order to ",
        " to ensure ",
        ", specifying ",
    ];
    let is_spare = |reason: &str| !cues::find(reason).any() && !reason.contains([',', ';', ':']);
    let found = joints(text, &REASONS)
        .into_iter()
        .find(|(at, mark)| *at > 0 && is_spare(&text[at + mark.len()..]));
    // In "be sure to ensure that…" and "such as it", the words go on with the rule.
    if let Some((at, _)) = found.filter(|(at, _)| words::split(&text[..*at]).nth(3).is_some()) {
        end_at(text, at);
    }
}

/// Removes the opening words for which `is_gloss` holds: "The time to wait in seconds" becomes "in seconds".
pub fn drop_gloss(text: &mut Cow<str>, is_gloss: impl Fn(&str) -> bool) {
    const LEADS: [&str; 10] = [
        ", e.g",
        ", default",
        ", in ",
        ", such as ",
        ", must ",
        ", formatted ",
        "; ",
        " - ",
        " in ",
        " as ",
    ];
    let opens_fact = |(at, mark): &(usize, &str)| {
        let rest = &text[at + mark.len()..];
        // "in" and "as" also open phrases that belong to the gloss: "files in the folder".
        let start = rest
            .match_indices(' ')
            .nth(2)
            .map_or(rest, |(end, _)| &rest[..end]);
        !matches!(*mark, " in " | " as ")
            || (cues::find(start).form && !text[..*at].ends_with("such"))
    };
    let Some((at, _)) = joints(text, &LEADS).into_iter().find(opens_fact) else {
        return;
    };
    if is_gloss(&text[..at]) {
        *text = text[at..]
            .trim_start_matches([',', ';', ' '])
            .trim_start_matches("- ")
            .to_owned()
            .into();
    }
}

/// Removes what a value is for, when that is only what the tool does: "Comma-separated fields to return".
pub fn drop_purpose(text: &mut Cow<str>) {
    const PURPOSES: [&str; 14] = [
        " to return",
        " to retrieve",
        " to get",
        " to fetch",
        " to filter",
        " to search",
        " to use",
        " to apply",
        " to assign",
        " to create",
        " to update",
        " to read",
        " to write",
        " to upload",
    ];
    let Some((at, _)) = joints(text, &PURPOSES).pop() else {
        return;
    };
    let (head, purpose) = (cues::find(&text[..at]), &text[at..]);
    let is_plain = !cues::find(purpose).any()
        && !purpose.contains([',', ';', ':', '('])
        && !purpose.contains(" or ");
    if is_plain
        && head.form
        && !head.rule
        && !head.default
        && !head.literal
        && words::split(purpose).nth(6).is_none()
    {
        end_at(text, at);
    }
}

/// Removes opening words that the schema, or nothing, already says.
pub fn drop_opening(text: &mut Cow<str>) {
    const OPENINGS: [&str; 10] = [
        "optional - ",
        "Optional - ",
        "Optional: ",
        "Optional. ",
        "Optional ",
        "Note that ",
        "Note: ",
        "The ",
        "An ",
        "A ",
    ];
    let rest = OPENINGS
        .iter()
        .find_map(|opening| text.strip_prefix(opening));
    // "A or B" names a value, and "Optional if…" is a rule.
    let is_needed = |rest: &str| {
        let next = words::split(rest).next().unwrap_or("or");
        let is_condition = matches!(
            next,
            "if" | "when" | "unless" | "for" | "only" | "with" | "in" | "on" | "but"
        );
        matches!(next, "or" | "and" | "to" | "is" | "means")
            || (is_condition && text.len() - rest.len() == "Optional ".len())
    };
    if let Some(rest) = rest.filter(|rest| !is_needed(rest)) {
        *text = rest.to_owned().into();
    }
}

/// `text` without its articles, if it holds no fact whose wording could matter.
pub fn without_articles(text: &str) -> Cow<'_, str> {
    let cues = cues::find(text);
    if cues.rule || cues.form || cues.default || !cues::can_judge(text) || text.contains('\n') {
        return text.into();
    }
    let (mut out, mut start) = (String::with_capacity(text.len()), 0);
    for (at, article) in joints(text, &[" the ", " a ", " an "]) {
        let next = text[at + article.len()..]
            .split(' ')
            .next()
            .unwrap_or_default();
        // In "adds a and b", "a" is a name; "a few" and "few" differ.
        let is_article = next.len() > 2
            && next.starts_with(char::is_alphabetic)
            && !matches!(
                next,
                "and"
                    | "from"
                    | "with"
                    | "into"
                    | "plus"
                    | "minus"
                    | "times"
                    | "few"
                    | "little"
                    | "number"
            );
        if is_article && at >= start {
            out.push_str(&text[start..at]);
            start = at + article.len() - 1;
        }
    }
    (out + &text[start..]).into()
}

/// Removes the parts of "default 30, min 1, max 100" for which `restates` holds.
pub fn drop_restated(list: &str, restates: impl Fn(&str) -> bool) -> String {
    let is_setting = |part: &str| {
        let cues = cues::find(part);
        (cues.default || cues.bound) && words::split(part).nth(3).is_none()
    };
    if !list.split(", ").all(is_setting) {
        return list.to_owned();
    }
    list.split(", ")
        .filter(|part| !restates(part))
        .collect::<Vec<_>>()
        .join(", ")
}
