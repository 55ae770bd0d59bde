//! Separates what a user asked from the reminders and environment dumps that agents add to user
//! messages.

/// Tags whose content is the agent's, not the user's.
const INJECTED: &[&str] = &[
    "system-reminder",
    "system_reminder",
    "environment_details",
    "environment_context",
    "environment_info",
    "env",
    "user_instructions",
    "reminderinstructions",
    "session_context",
    "workspace_info",
    "project_layout",
    "user_info",
    "additional_data",
    "extra_info",
    "editorcontext",
    "ide_opened_file",
    "ide_selection",
    "local-command-stdout",
    "local-command-caveat",
    "turn_aborted",
];

/// The line with which Codex introduces a project's instructions. Elsewhere their tag is the
/// user's own, and may hold the whole task.
const INSTRUCTIONS_HEADING: &str = "# AGENTS.md instructions";

pub(super) fn without_injected_blocks(text: &str) -> String {
    let mut rest = match text.strip_prefix(INSTRUCTIONS_HEADING) {
        Some(heading) => {
            let end = heading.split_once("</INSTRUCTIONS>");
            end.or(heading.split_once('\n'))
                .map_or("", |(_, rest)| rest)
        }
        None => text,
    };
    let mut query = String::new();
    // A tag that is never closed is looked for once, which keeps the work linear.
    let mut unclosed = [false; INJECTED.len()];
    while let Some((before, after)) = rest.split_once('<') {
        query.push_str(before);
        rest = skip_block(after, &mut unclosed).unwrap_or_else(|| {
            query.push('<');
            after
        });
    }
    query.push_str(rest);
    query.trim().to_owned()
}

/// What follows the injected block whose tag name starts `text`.
fn skip_block<'a>(text: &'a str, unclosed: &mut [bool]) -> Option<&'a str> {
    let name = text.get(
        ..text
            .bytes()
            .take(32)
            .position(|byte| byte == b'>' || byte == b' ')?,
    )?;
    let unclosed = unclosed.get_mut(
        INJECTED
            .iter()
            .position(|tag| tag.eq_ignore_ascii_case(name))?,
    )?;
    if *unclosed {
        return None;
    }
    let rest = text.split_once(&format!("</{name}>")).map(|(_, rest)| rest);
    *unclosed = rest.is_none();
    rest
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn injected_blocks_go_and_other_markup_stays() {
        for (text, query) in [
            (
                "<system-reminder>a</system-reminder>\n\
                 fix it <environment_details>b</environment_details>",
                "fix it",
            ),
            (
                "# AGENTS.md instructions for /app\n\n<INSTRUCTIONS>be brief</INSTRUCTIONS>",
                "",
            ),
            (
                "is a < b in <task>this</task>?",
                "is a < b in <task>this</task>?",
            ),
            ("what is <env> for", "what is <env> for"),
            (
                "<instructions>ping it</instructions>",
                "<instructions>ping it</instructions>",
            ),
        ] {
            assert_eq!(without_injected_blocks(text), query);
        }
    }
}
