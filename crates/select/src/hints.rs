//! What a request implies without saying it: a path calls for file tools, a URL for web tools,
//! "tomorrow" for a clock, "keep in mind" for a memory.

use std::net::Ipv4Addr;

const FILE: &str = "read write file";
const FOLDER: &str = "file directory";
const WEB_PAGE: &str = "fetch navigate url web page";
const CLOCK: &str = "current date time";
const MEMORISE: &str = "write add create memory observation knowledge";
const RECALL: &str = "read search memory knowledge";

/// Memory tools speak of graphs, notes and observations, and users in none of those words. The
/// first phrase that a text has decides.
const MEMORY_PHRASES: [(&str, &str); 14] = [
    ("do you remember", RECALL),
    ("you recall", RECALL),
    ("did i tell you", RECALL),
    ("know about me", RECALL),
    ("remember", MEMORISE),
    ("memorise", MEMORISE),
    ("memorize", MEMORISE),
    ("in mind", MEMORISE),
    ("t forget", MEMORISE),
    ("never forget", MEMORISE),
    ("for next time", MEMORISE),
    ("for future reference", MEMORISE),
    ("from now on", MEMORISE),
    ("make a note", MEMORISE),
];

/// Words that mean no date until one knows today's.
const DAYS: &str = "today tonight tomorrow yesterday weekend \
    monday tuesday wednesday thursday friday saturday sunday";

const MOST_HINTS: usize = 4;

/// Short queries for the tools that `text` implies.
pub(crate) fn hints(text: &str) -> Vec<&'static str> {
    let lower = text.to_lowercase();
    let memory = MEMORY_PHRASES.iter().find(|(it, _)| lower.contains(it));
    let mut hints = Vec::from_iter(memory.map(|(_, hint)| *hint));
    for word in text.split(|c: char| c.is_whitespace() || !c.is_ascii()) {
        let word = word.trim_start_matches(['\'', '"', '`', '(', '[', '<', '@']);
        if let Some(hint) = hint(word.trim_end_matches(|c: char| c.is_ascii_punctuation()))
            && !hints.contains(&hint)
            && hints.len() < MOST_HINTS
        {
            hints.push(hint);
        }
    }
    hints
}

fn hint(word: &str) -> Option<&'static str> {
    if DAYS.split(' ').any(|day| day.eq_ignore_ascii_case(word)) {
        return Some(CLOCK);
    }
    if is_address(word) {
        return Some(WEB_PAGE);
    }
    let is_path = ["/", "~/", "./", "../"]
        .iter()
        .any(|start| word.starts_with(start))
        || word.contains(":\\");
    match word.rsplit_once('.') {
        Some((_, extension)) if !word.contains('@') => {
            file_kind(extension).or(is_path.then_some(FILE))
        }
        _ => is_path.then_some(FOLDER),
    }
}

/// A URL, or a host as people type one: with a port, or under a common top-level domain.
fn is_address(word: &str) -> bool {
    const DOMAINS: [&str; 9] = ["com", "org", "net", "edu", "gov", "io", "dev", "app", "ai"];
    let authority = word.split('/').next().unwrap_or_default();
    let (host, port) = authority.split_once(':').unwrap_or((authority, ""));
    let is_local = host == "localhost" || (host.parse::<Ipv4Addr>().is_ok() && !port.is_empty());
    let is_public = host
        .rsplit_once('.')
        .is_some_and(|(name, domain)| !name.is_empty() && DOMAINS.contains(&domain));
    word.contains("://")
        || word.starts_with("www.")
        || ((is_local || is_public) && !host.contains('@'))
}

fn file_kind(extension: &str) -> Option<&'static str> {
    Some(match extension.to_ascii_lowercase().as_str() {
        "doc" | "docx" | "odt" | "rtf" => "read write file word document",
        "xls" | "xlsx" | "ods" => "read write file excel sheet",
        "ppt" | "pptx" | "odp" => "read write file powerpoint presentation slide",
        "pdf" => "read write file pdf",
        "png" | "jpg" | "jpeg" | "gif" | "webp" | "svg" => "read file image",
        "mp3" | "wav" | "flac" | "ogg" | "m4a" => "read file audio",
        "mp4" | "mov" | "mkv" | "webm" => "read file video",
        "txt" | "md" | "csv" | "tsv" | "log" | "json" | "yaml" | "yml" | "toml" | "xml"
        | "html" | "css" | "sql" | "sh" | "py" | "js" | "jsx" | "ts" | "tsx" | "rs" | "go"
        | "java" | "rb" | "php" | "c" | "h" | "cpp" => FILE,
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_urls_and_days_give_hints_and_other_dots_do_not() {
        assert_eq!(
            hints("Put (https://a.example/b.md) in 'Notes.MD' tomorrow."),
            [WEB_PAGE, FILE, CLOCK]
        );
        for address in ["localhost:3000", "docs.example.org/a.md", "10.0.0.1:80"] {
            assert_eq!(hints(address), [WEB_PAGE]);
        }
        assert_eq!(hints(r"保存到C:\data"), [FOLDER]);
        assert_eq!(hints("Don't forget it on Friday"), [MEMORISE, CLOCK]);
        assert_eq!(hints("Do you remember my name?"), [RECALL]);
        assert!(hints("Mail 3.5 and/or 4 to ann@example.rs, e.g. now").is_empty());
    }
}
