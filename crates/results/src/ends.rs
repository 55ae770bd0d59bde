//! A text that is too long to be shown whole: its start, its end, and the complaints between.

use lazy_regex::regex_is_match;

const MAX_COMPLAINTS: usize = 10;
const COMPLAINT_BYTES: usize = 200;

/// About `most` bytes of `text`, with `gap` of the number of lines left out where they were.
/// `None` if it is no longer than that.
pub fn ends(text: &str, most: usize, gap: impl Fn(usize) -> String) -> Option<String> {
    if text.len() <= most {
        return None;
    }
    // Each end is whole lines, unless a line is most of it.
    let head = &text[..text.floor_char_boundary(most / 2)];
    let line_end = head.rfind('\n').filter(|end| *end > head.len() / 2);
    let head = &head[..line_end.unwrap_or(head.len())];
    let tail = &text[text.ceil_char_boundary(text.len() - most / 2)..];
    let line_start = tail.find('\n').filter(|start| *start < tail.len() / 2);
    let tail = &tail[line_start.map_or(0, |start| start + 1)..];

    let middle = text[head.len()..text.len() - tail.len()].trim_matches('\n');
    let mut shown = vec![head.to_owned(), gap(middle.lines().count())];
    let complaints = middle.lines().filter(|line| is_complaint(line));
    for line in complaints.take(MAX_COMPLAINTS.min(most / 4 / COMPLAINT_BYTES)) {
        shown.push(line[..line.floor_char_boundary(COMPLAINT_BYTES)].to_owned());
    }
    if shown.len() > 2 {
        shown.push("[…]".to_owned());
    }
    shown.push(tail.to_owned());
    Some(shown.join("\n")).filter(|shown| shown.len() < text.len())
}

fn is_complaint(line: &str) -> bool {
    regex_is_match!(
        r"(?i-u)(?:error|\bfail(?:ed)?|\bpanic(?:ked)?|\btraceback|\bfatal)[: \[]",
        line
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_ends_are_whole_lines_and_a_complaint_between_them_shows() {
        let mut lines = Vec::from_iter((0..1000).map(|n| format!("  test_{n} passed ✓")));
        lines[500] = "ValueError: no tide".to_owned();
        let shown = ends(&lines.join("\n"), 1000, |count| format!("[{count}]")).unwrap();
        let (gaps, kept): (Vec<&str>, Vec<&str>) =
            shown.lines().partition(|it| it.starts_with('['));
        assert!(kept.iter().all(|line| lines.iter().any(|it| it == line)));
        assert_eq!((kept[0], kept[kept.len() - 1]), (&*lines[0], &*lines[999]));
        assert!(kept.contains(&"ValueError: no tide") && shown.len() < 1100);
        assert_eq!(gaps[0], format!("[{}]", 1000 - kept.len() + 1));
    }

    #[test]
    fn one_long_line_is_cut_between_characters() {
        let shown = ends(&"é".repeat(5000), 101, |_| "…".to_owned()).unwrap();
        assert_eq!(shown, format!("{0}\n…\n{0}", "é".repeat(25)));
    }
}
