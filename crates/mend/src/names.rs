//! From a name as a model or its server wrote it to the one tool that it can mean.

use lazy_regex::regex_captures;

/// No API allows a name half as long.
const MAX_BYTES: usize = 512;

/// The one of `names` that `written` means. The most exact reading that fits any of them decides,
/// so a name that could be either of two is neither.
pub fn tool_named<'a>(
    written: &str,
    names: impl IntoIterator<Item = &'a str, IntoIter: Clone>,
) -> Option<&'a str> {
    let names = names.into_iter();
    let bare = without_marks(written).filter(|_| written.len() <= MAX_BYTES)?;
    let loose = Some(folded(bare)).filter(|it| !it.is_empty())?;
    let readings: [&dyn Fn(&str) -> bool; 5] = [
        &|name| name == written,
        &|name| name == bare,
        &|name| name.eq_ignore_ascii_case(bare),
        &|name| letters(name).eq(loose.chars()),
        &|name| less_namespaces(name).any(|rest| letters(rest).eq(loose.chars())),
    ];
    let fitting = |fits: &&&dyn Fn(&str) -> bool| names.clone().any(**fits);
    let fits = readings.iter().find(fitting)?;
    only(names.clone().filter(|name| fits(name)))
}

/// A name less the tags and quotes around it, the object that templates keep tools in, and Kimi's
/// number, or after Harmony's `to=`: `<tool_call>functions.ls:0<|channel|>commentary`.
fn without_marks(written: &str) -> Option<&str> {
    let (_, name) = regex_captures!(
        r"(?x)^
        (?: .*\ to= )?
        (?: <[^<>=]*> | \[[A-Z_]+\] | <?(?:function|name|to)= | [^\w] )*
        (?: (?:functions?|tools?|default_api|call)[.:/] )*
        ( \w (?:[\w./:\ -]*?\w)?? )
        (?: :[0-9]+ )?
        [\s.:]* (?: [^\w\s./:-] | \n | $ )",
        written
    )?;
    Some(name)
}

/// What is left of `mcp__github__search` as each namespace is taken off.
fn less_namespaces(name: &str) -> impl Iterator<Item = &str> {
    let separators = name
        .match_indices("__")
        .chain(name.match_indices(['.', '/']));
    separators.filter_map(|(at, separator)| name.get(at + separator.len()..))
}

/// Only the letters and digits, in lower case.
fn letters(name: &str) -> impl Iterator<Item = char> {
    let kept = name.chars().filter(|c| c.is_alphanumeric());
    kept.flat_map(char::to_lowercase)
}

pub(crate) fn folded(name: &str) -> String {
    letters(name).collect()
}

/// The first of `names`, if all are the same.
pub(crate) fn only<'a>(mut names: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let first = names.next()?;
    names.all(|name| name == first).then_some(first)
}
