//! Removes whitespace that means nothing. Line breaks, relative indentation and fenced or quoted
//! text stay.

use super::sentences::{indent, is_fence};

/// The tidied text, if it is shorter and not empty.
pub fn tidy(text: &str) -> Option<String> {
    let trimmed = text.trim();
    if memchr::memchr(b'\n', trimmed.as_bytes()).is_none() && !trimmed.contains("  ") {
        return (!trimmed.is_empty() && trimmed.len() < text.len()).then(|| trimmed.to_owned());
    }
    let margin = margin(text);
    let mut out = String::with_capacity(trimmed.len());
    let mut fenced = false;
    for (number, line) in trimmed.split('\n').enumerate() {
        if number > 0 {
            out.push('\n');
        }
        if fenced {
            out.push_str(line);
        } else {
            push_line(&mut out, line[indent(line).min(margin)..].trim_end());
        }
        fenced ^= is_fence(line);
    }
    (out.len() < text.len()).then_some(out)
}

/// The indentation that a docstring gave to every line.
fn margin(text: &str) -> usize {
    let mut lines = text.lines();
    // Under a first line that ends in a colon, indentation marks a block; beside a fence, it is the
    // fence's own.
    if lines
        .next()
        .is_some_and(|first| first.trim_end().ends_with(':'))
        || text.lines().any(is_fence)
    {
        return 0;
    }
    lines
        .filter(|line| !line.trim().is_empty())
        .map(indent)
        .min()
        .unwrap_or(0)
}

fn push_line(out: &mut String, line: &str) {
    let may_be_literal = indent(line) > 0 || line.contains(['`', '"', '\'', '|']);
    if may_be_literal {
        return out.push_str(line);
    }
    for (number, word) in line.split(' ').filter(|word| !word.is_empty()).enumerate() {
        if number > 0 {
            out.push(' ');
        }
        out.push_str(word);
    }
}
