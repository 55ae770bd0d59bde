//! What the doctor has found, printed as it is found, since a model may take minutes to answer.

use anyhow::ensure;

use crate::terminal::print;

const INDENT: usize = 19;

#[derive(Default)]
pub struct Findings {
    problems: usize,
    /// Servers quote a key that they refuse.
    secrets: Vec<String>,
}

impl Findings {
    pub fn hide(&mut self, secret: Option<&str>) {
        // A shorter one is a stand-in, and would be found inside ordinary words.
        self.secrets
            .extend(secret.filter(|it| it.len() >= 6).map(str::to_owned));
    }

    pub fn good(&self, topic: &str, what: &str) {
        self.show("ok", topic, what, "");
    }

    pub fn unknown(&self, topic: &str, what: &str) {
        self.show("unknown", topic, what, "");
    }

    /// Something that stops only some clients.
    pub fn warning(&self, topic: &str, what: &str, remedy: &str) {
        self.show("warning", topic, what, remedy);
    }

    pub fn problem(&mut self, topic: &str, what: &str, remedy: &str) {
        self.problems += 1;
        self.show("PROBLEM", topic, what, remedy);
    }

    pub fn verdict(self) -> anyhow::Result<()> {
        let (count, plural) = (self.problems, if self.problems == 1 { "" } else { "s" });
        ensure!(count == 0, "{count} problem{plural} found");
        print("No problem found.\n")
    }

    fn show(&self, mark: &str, topic: &str, what: &str, remedy: &str) {
        let mut text = format!("{what}\n{remedy}");
        for secret in &self.secrets {
            text = text.replace(secret, "…");
        }
        let lines = Vec::from_iter(
            text.trim_end()
                .lines()
                .map(|it| it.replace(char::is_control, " ")),
        );
        let text = lines.join(&format!("\n{:INDENT$}", ""));
        drop(print(&format!("{mark:8} {topic:9} {text}\n")));
    }
}

/// A server's own words, on one line.
pub fn quote(text: &str) -> String {
    let words = Vec::from_iter(text.split_whitespace().take(200)).join(" ");
    // Cut between words, so that no part of a key is left that `hide` would miss.
    let end = words
        .match_indices(' ')
        .map(|(at, _)| at)
        .find(|at| *at >= 300);
    format!("\"{:.2000}\"", &words[..end.unwrap_or(words.len())])
}
