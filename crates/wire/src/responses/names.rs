//! The names that Responses has for the parts and events of each kind of text.

use crate::reply::event::Prose;

pub(crate) struct Names {
    /// The type of its part, and the key of the text there.
    pub part: [&'static str; 2],
    /// The member that gives the part's place in its item.
    pub place: &'static str,
    pub part_added: &'static str,
    pub delta: &'static str,
    pub done: &'static str,
    pub part_done: &'static str,
}

const TEXT: Names = Names {
    part: ["output_text", "text"],
    place: r#","content_index":0"#,
    part_added: "response.content_part.added",
    delta: "response.output_text.delta",
    done: "response.output_text.done",
    part_done: "response.content_part.done",
};

const REFUSAL: Names = Names {
    part: ["refusal", "refusal"],
    delta: "response.refusal.delta",
    done: "response.refusal.done",
    ..TEXT
};

/// Reasoning goes in the summary, which is the part that clients show.
const REASONING: Names = Names {
    part: ["summary_text", "text"],
    place: r#","summary_index":0"#,
    part_added: "response.reasoning_summary_part.added",
    delta: "response.reasoning_summary_text.delta",
    done: "response.reasoning_summary_text.done",
    part_done: "response.reasoning_summary_part.done",
};

pub(crate) fn names(prose: Prose) -> &'static Names {
    match prose {
        Prose::Reasoning(_) => &REASONING,
        Prose::Text => &TEXT,
        Prose::Refusal => &REFUSAL,
    }
}
