//! The hook protocols of coding agents: one JSON object in, and one or none out.

use serde_json::{Value, json};

use crate::triage::{Judgement, Verdict, command_of};

/// Another tool's `command` argument may not be shell at all, so a broad matcher must not get it allowed.
const SHELL_TOOLS: [&str; 5] = [
    "bash",
    "shell",
    "shell_command",
    "exec_command",
    "run_shell_command",
];

/// An agent's question about one shell command.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hook {
    form: Form,
    command: String,
    cwd: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Form {
    MiniMe,
    ClaudePreToolUse,
    CodexPreToolUse,
    PermissionRequest,
    GeminiBeforeTool,
}

impl Hook {
    /// Recognises mini-me, Claude Code, Codex and Gemini CLI. `None` means no opinion: other input, event or tool.
    pub fn read(stdin: &str) -> Option<Self> {
        let event: Value = serde_json::from_str(stdin.trim_start_matches('\u{feff}')).ok()?;
        let form = match event["hook_event_name"].as_str() {
            Some("PreToolUse") if event.get("turn_id").is_some() => Form::CodexPreToolUse,
            Some("PreToolUse") => Form::ClaudePreToolUse,
            Some("PermissionRequest") => Form::PermissionRequest,
            Some("BeforeTool") => Form::GeminiBeforeTool,
            Some("preToolCall") | None => Form::MiniMe,
            Some(_) => return None,
        };
        let (tool, input) = match form {
            Form::MiniMe => (&event["tool"]["name"], &event["tool"]["input"]),
            _ => (&event["tool_name"], &event["tool_input"]),
        };
        let other_tool = tool
            .as_str()
            .is_some_and(|name| !SHELL_TOOLS.contains(&name.to_lowercase().as_str()));
        // Codex asks about a domain in the same event; that the command only reads says nothing about it.
        let network = input["description"]
            .as_str()
            .is_some_and(|text| text.starts_with("network-access"));
        if other_tool || network {
            return None;
        }
        let (command, directory) = command_of(input)?;
        let cwd = match (event["cwd"].as_str(), directory) {
            (Some(cwd), Some(directory)) if !directory.starts_with('/') => {
                Some(format!("{cwd}/{directory}"))
            }
            (cwd, directory) => directory.or(cwd.map(str::to_owned)),
        };
        Some(Self { form, command, cwd })
    }

    /// The command to judge.
    pub fn command(&self) -> &str {
        &self.command
    }

    /// Where it would run.
    pub fn cwd(&self) -> Option<&str> {
        self.cwd.as_deref()
    }

    /// What to print, if anything.
    ///
    /// `ask` is silence, which leaves the agent's own rules in charge. Only for a secret is a prompt forced, where the
    /// agent has a way, since its own rules may pass any `cat`.
    pub fn answer(&self, judgement: &Judgement) -> Option<String> {
        let verdict = judgement.verdict;
        let reason = format!("toolgate: {}", judgement.reason);
        let specific = |output| json!({ "hookSpecificOutput": output });
        let permission = |decision| {
            specific(json!({ "hookEventName": "PermissionRequest", "decision": decision }))
        };
        let reply = match (self.form, verdict) {
            (_, Verdict::Ask) if !judgement.reads_secret => return None,
            (Form::ClaudePreToolUse, _) | (Form::CodexPreToolUse, Verdict::Deny) => {
                specific(json!({
                    "hookEventName": "PreToolUse",
                    "permissionDecision": verdict,
                    "permissionDecisionReason": reason,
                }))
            }
            (Form::GeminiBeforeTool, _) => json!({ "decision": verdict, "reason": reason }),
            // Codex reports any other answer to `PreToolUse` as a failed hook.
            (Form::CodexPreToolUse, _) | (_, Verdict::Ask) => return None,
            (Form::MiniMe, _) => json!({ "action": verdict }),
            (Form::PermissionRequest, Verdict::Allow) => permission(json!({ "behavior": "allow" })),
            (Form::PermissionRequest, Verdict::Deny) => {
                permission(json!({ "behavior": "deny", "message": reason }))
            }
        };
        Some(reply.to_string())
    }
}
