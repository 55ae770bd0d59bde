//! Recognises the tools with which a run ends or passes to another agent. No user's words name
//! them, so ranking never would, and a model without them cannot finish.
//!
//! These are the ones that say what they are. `tools::required` finds the others by the request.

use lazy_regex::{Lazy, Regex, lazy_regex};

use super::Tool;

/// A description states its purpose first.
const READ_BYTES: usize = 240;

static NAME: Lazy<Regex> = lazy_regex!(
    r"(?ix) ^(?:
        (?: final | structured ) _? (?: result | answer | output | response ) .*
        | (?: transfer (?:_?back)? | delegate | escalate ) _?to .+
        | hand _? (?: off | over ) .*
        | finish | done | terminate
    )$"
);

static DESCRIPTION: Lazy<Regex> = lazy_regex!(
    r"(?ix)
        \b final \s (?: structured \s )? (?: answer | response | result | output ) \b
        | \b (?: ends? | finish(?:es)? | terminates? | exits? ) \s (?: this | the ) \s
            (?: conversation | run | loop | turn | interaction ) \b
        | \b hand (?:s|ing)? [\s-]? (?: off | over ) \b
        | \b (?: transfer | pass | delegate | escalate | route | hand | forward ) \w* \b [^.\n]{0,60}?
            \b to \b [^.\n]{0,40}? \b (?: agents? | human | co-?workers? | specialist | supervisor ) \b"
);

pub(super) fn is_way_out(tool: &Tool) -> bool {
    let description = tool.description();
    let start = &description[..description.floor_char_boundary(READ_BYTES)];
    NAME.is_match(tool.name()) || DESCRIPTION.is_match(start)
}
