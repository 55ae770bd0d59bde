//! What a call says about its result: whether it is a file's text, a search's output, or neither.

use lazy_regex::{Lazy, Regex, lazy_regex, regex, regex_is_match};
use serde_json::{Map, Value};

/// Longer arguments are a file that is being written, and say what they are at their start.
const READ_BYTES: usize = 4096;
const MAX_LABEL_CHARS: usize = 48;

/// In a tool's or an argument's name, words that speak of a file or of text as it is stored.
static FILE_WORDS: Lazy<Regex> = lazy_regex!(
    r"(?x)
        (?i: file|path|blob|download|snippet|notebook|resource )
        | (?:^|[^a-zA-Z])
          (?i: read|cat|view|open|raw|fetch|source|contents?|ur[il]|exec|run|shell|command|cmd )
          (?:$|[^a-z])
        | Read|View|Raw|Source|Contents?|Ur[il]|UR[IL]|Command"
);

/// A program that prints files, where a command starts and no pipe feeds it.
static PRINTS_FILE: Lazy<Regex> = lazy_regex!(
    r#"(?x) (?: ["';&(] | \\n ) \s* (?:sudo\s+)? (?:\S*/)?
        (?: cat|sed|head|tail|nl|bat|less|more|awk|type|Get-Content|git\s+(?:show|cat-file) ) \s"#
);

/// The call that a result answers.
pub struct Call<'a> {
    /// The tool's name; empty if the call is not in the history.
    pub name: &'a str,
    /// Its arguments: a JSON object, or a freeform tool's text.
    pub arguments: &'a str,
    /// Whether the tool is one of an agent's own.
    pub is_core: bool,
}

impl Call<'_> {
    fn arguments_start(&self) -> &str {
        &self.arguments[..self.arguments.floor_char_boundary(READ_BYTES)]
    }

    fn members(&self) -> Map<String, Value> {
        serde_json::from_str(self.arguments).unwrap_or_default()
    }

    /// Whether the result is evidently the text of a file, or may be since the call is unknown.
    pub(crate) fn shows_file(&self) -> bool {
        self.name.is_empty() || self.is_file_tool() || PRINTS_FILE.is_match(self.arguments_start())
    }

    fn is_file_tool(&self) -> bool {
        regex_is_match!(
            r"(?i)read|view|edit|file|blob|(?:^|[^a-z])(?:cat|open)(?:$|[^a-z])",
            self.name
        )
    }

    /// Whether anything hints that a result which is JSON could be a file.
    pub(crate) fn may_show_json_file(&self) -> bool {
        // A profile is no file.
        let speaks_of_file = |name: &str| FILE_WORDS.is_match(&name.replace("rofile", ""));
        let names_json_file = regex!(r"(?i)\.(?:\w*json\w?|ipynb|lock|tfstate|har|\w+rc)\b");
        self.is_core
            || self.name.is_empty()
            || speaks_of_file(self.name)
            || self.members().keys().any(|name| speaks_of_file(name))
            || names_json_file.is_match(self.arguments)
    }

    pub(crate) fn searches(&self) -> bool {
        regex_is_match!(r"(?i)grep|search", self.name)
            || regex_is_match!(r"\b(?:[ef]?grep|rg|ag|ack)\s", self.arguments_start())
    }

    /// Whether it is a search that asks for no colours, so that any codes are the files' own.
    pub(crate) fn quotes_lines(&self) -> bool {
        self.searches() && !self.arguments_start().contains("--colo")
    }

    /// Whether numbers at the start of lines were put there by the tool. In a table they are data.
    pub(crate) fn numbers_lines(&self) -> bool {
        let arguments = self.arguments_start();
        let is_prose_or_data = regex_is_match!(r"(?i)\.(?:tsv|tab|csv|dat|txt|log)\b", arguments);
        (self.is_core && self.is_file_tool() && !is_prose_or_data)
            || regex_is_match!(r"\b(?:nl|cat -n)\s", arguments)
    }

    pub(crate) fn edits(&self) -> bool {
        regex_is_match!(r"(?i)edit|patch|replace|write|insert|diff", self.name)
            || regex_is_match!(
                r"\b(?:apply_patch|patch\s|git apply|sed -i)",
                self.arguments_start()
            )
    }

    /// Whether its result says no more than how an edit went. Some editors also show files.
    pub(crate) fn only_edits(&self) -> bool {
        self.is_core
            && regex_is_match!(r"(?i)edit|patch|replace", self.name)
            && !regex_is_match!(r#""command"\s*:\s*"view""#, self.arguments_start())
    }

    /// The last part of each path in its arguments.
    pub(crate) fn file_names(&self) -> Vec<String> {
        let names =
            regex!(r"[\w-]+(?:\.[\w-]+)*\.[a-zA-Z]\w{0,5}\b").find_iter(self.arguments_start());
        names.map(|name| name.as_str().to_owned()).collect()
    }

    /// How a later result speaks of this call. Models are not shown calls' ids, but their arguments.
    pub(crate) fn label(&self) -> String {
        let members = self.members();
        // A command may be a list, such as `["bash", "-lc", "cat a"]`.
        let mut values = members
            .values()
            .map(|it| it.as_array().and_then(|it| it.last()).unwrap_or(it));
        let Some(subject) = values.find_map(Value::as_str) else {
            return self.name.to_owned();
        };
        let subject: Vec<char> = subject.lines().next().unwrap_or_default().chars().collect();
        // A path, or a command that ends in one, differs from others at its end.
        let cut = subject.len().saturating_sub(MAX_LABEL_CHARS);
        let mark = if cut > 0 { "…" } else { "" };
        format!("{} {mark}{}", self.name, String::from_iter(&subject[cut..]))
    }
}
