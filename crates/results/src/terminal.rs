//! Leaves of a program's output what a terminal would show at its end: no colours, and only the
//! last drawing of a progress line.

use lazy_regex::{regex, regex_is_match};

/// Each word of a drawing is looked for in all of the next.
const MAX_WORDS: usize = 16;

/// `None` if there is nothing to remove.
pub(crate) fn as_shown(text: &str) -> Option<String> {
    if !text.contains(['\x1b', '\r']) || is_diff_by_colour(text) {
        return None;
    }
    // Colours, and modes such as a hidden cursor. A link's code holds its address, and stays.
    let plain = regex!(r"\x1b\[(?:[0-9;:]*m|\?[0-9;]+[hl])|\x1b\(B").replace_all(text, "");
    let mut lines: Vec<String> = Vec::new();
    for line in plain.split('\n') {
        let (erased, rest) = erases_lines_above(line);
        lines.truncate(lines.len().saturating_sub(erased));
        lines.push(last_drawing(rest));
    }
    Some(lines.join("\n")).filter(|shown| shown != text)
}

/// Whether only colours part what was from what is, as in a diff of words.
fn is_diff_by_colour(text: &str) -> bool {
    // A diff of lines has a sign, or blank space, after each red or green.
    text.contains("@@ -") && regex_is_match!(r"\x1b\[(?:1;)?3[12]m[^-+\s\x1b]", text)
}

/// How many lines above it a line wipes before it writes, and what it then writes.
fn erases_lines_above(line: &str) -> (usize, &str) {
    if let Some(found) = regex!(r"^\r?\x1b\[(\d{1,3})[AF](?:\r|\x1b\[1?G)?\x1b\[0?J").captures(line)
    {
        return (found[1].parse().unwrap_or(0), &line[found[0].len()..]);
    }
    match regex!(r"^(?:\x1b\[2K)?(?:\x1b\[1?A\r?\x1b\[2K)+").find(line) {
        Some(codes) => (codes.as_str().matches('A').count(), &line[codes.end()..]),
        None => (0, line),
    }
}

/// A drawing goes only if it is erased, or drawn over by one with the same words. A bare carriage
/// return may also be the line end of an old file.
fn last_drawing(line: &str) -> String {
    // What follows the line's last character is its ending, not a drawing.
    let body = line.trim_end_matches('\r');
    let mut kept: Vec<String> = Vec::new();
    for drawing in regex!(r"\r|\x1b\[[01]?G").split(body) {
        let after_erasing = drawing.rsplit("\x1b[2K").next().unwrap_or_default();
        let is_wiped =
            after_erasing.len() < drawing.len() || regex!(r"\x1b\[0?K").is_match(drawing);
        let drawn = regex!(r"\x1b\[[01]?K").replace_all(after_erasing, "");
        if is_wiped {
            kept.clear();
        }
        kept.pop_if(|last| last.trim().is_empty() || is_progress_of(last, &drawn));
        kept.push(drawn.into_owned());
    }
    kept.join("\r") + &line[body.len()..]
}

/// Whether two drawings differ only in their figures and bars, and show a share or a count.
fn is_progress_of(earlier: &str, later: &str) -> bool {
    let first_word = |drawing| regex!(r"\p{L}{3,}").find(drawing).map(|word| word.as_str());
    // Shorter words are units, which change as a download grows.
    let mut words = regex!(r"\p{L}{4,}").find_iter(earlier).take(MAX_WORDS);
    regex_is_match!(r"\d ?%|\d ?/ ?\d|[█#=━]{3}|\p{Braille}", earlier)
        && !is_record(earlier)
        && first_word(earlier) == first_word(later)
        && words.all(|word| later.contains(word.as_str()))
}

/// Whether it has fields or a date, as a line of a table or of HL7 has.
fn is_record(drawing: &str) -> bool {
    regex_is_match!(r"\t|[,;]\S|\|.*\|.*\||\d/\d+/\d|\d{4}-\d\d-\d", drawing)
}
