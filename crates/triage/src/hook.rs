//! The hook protocols of coding agents: one JSON object in, and one or none out.

mod transcript;

use serde_json::{Value, json};

use crate::sandbox;
use crate::tool_call::command_of;
use crate::verdict::{Judgement, Verdict};

/// Another tool's `command` argument may not be shell at all, so a broad matcher must not get it
/// allowed.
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
    kind: HookKind,
    command: String,
    cwd: Option<String>,
    leaves_sandbox: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum HookKind {
    MiniMe,
    ClaudePreToolUse,
    CodexPreToolUse,
    PermissionRequest,
    GeminiBeforeTool,
}

impl Hook {
    /// Recognises mini-me, Claude Code, Codex and Gemini CLI. `None` means no opinion: other input,
    /// event or tool. For Codex's `PermissionRequest` it reads the end of the transcript.
    pub fn read(stdin: &str) -> Option<Self> {
        // A caller that read stdin as a `String` still has the byte order mark that PowerShell
        // writes, and JSON allows none.
        let event: Value = serde_json::from_str(stdin.trim_start_matches('\u{feff}')).ok()?;
        let kind = match event["hook_event_name"].as_str() {
            Some("PreToolUse") if event.get("turn_id").is_some() => HookKind::CodexPreToolUse,
            Some("PreToolUse") => HookKind::ClaudePreToolUse,
            Some("PermissionRequest") => HookKind::PermissionRequest,
            Some("BeforeTool") => HookKind::GeminiBeforeTool,
            Some("preToolCall") | None => HookKind::MiniMe,
            Some(_) => return None,
        };
        let (tool, input) = match kind {
            HookKind::MiniMe => (&event["tool"]["name"], &event["tool"]["input"]),
            _ => (&event["tool_name"], &event["tool_input"]),
        };
        let other_tool = tool
            .as_str()
            .is_some_and(|name| !SHELL_TOOLS.contains(&name.to_lowercase().as_str()));
        // Codex asks about a domain in the same event; that the command only reads says nothing
        // about it.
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
        let is_codex_prompt = kind == HookKind::PermissionRequest && event.get("turn_id").is_some();
        let leaves_sandbox =
            sandbox::asks_to_leave(input) || (is_codex_prompt && codex_escalates(&event, &command));
        Some(Self {
            kind,
            command,
            cwd,
            leaves_sandbox,
        })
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
    /// `ask` is silence, which leaves the agent's own rules in charge. Only for a secret is a
    /// prompt forced, where the agent has a way, since its own rules may pass any `cat`. A
    /// command that asks to leave the sandbox is never allowed.
    pub fn answer(&self, judgement: &Judgement) -> Option<String> {
        let verdict = judgement.verdict;
        let reason = format!("toolgate: {}", judgement.reason);
        let specific = |output| json!({ "hookSpecificOutput": output });
        let permission = |decision| {
            specific(json!({ "hookEventName": "PermissionRequest", "decision": decision }))
        };
        let reply = match (self.kind, verdict) {
            (_, Verdict::Allow) if self.leaves_sandbox => return None,
            (_, Verdict::Ask) if !judgement.reads_secret => return None,
            (HookKind::ClaudePreToolUse, _) | (HookKind::CodexPreToolUse, Verdict::Deny) => {
                specific(json!({
                    "hookEventName": "PreToolUse",
                    "permissionDecision": verdict,
                    "permissionDecisionReason": reason,
                }))
            }
            // Its prompt shows `systemMessage`, and `reason` goes only with a denial.
            (HookKind::GeminiBeforeTool, Verdict::Ask) => {
                json!({ "decision": verdict, "reason": reason, "systemMessage": reason })
            }
            (HookKind::GeminiBeforeTool, _) => json!({ "decision": verdict, "reason": reason }),
            // Codex reports any other answer to `PreToolUse` as a failed hook.
            (HookKind::CodexPreToolUse, _) | (_, Verdict::Ask) => return None,
            (HookKind::MiniMe, _) => json!({ "action": verdict }),
            (HookKind::PermissionRequest, Verdict::Allow) => {
                permission(json!({ "behavior": "allow" }))
            }
            (HookKind::PermissionRequest, Verdict::Deny) => {
                permission(json!({ "behavior": "deny", "message": reason }))
            }
        };
        Some(reply.to_string())
    }
}

/// Codex's `description` is the model's reason for leaving the sandbox, which it may leave out.
fn codex_escalates(event: &Value, command: &str) -> bool {
    let transcript = event["transcript_path"].as_str();
    !event["tool_input"]["description"].is_null()
        || transcript.is_some_and(|path| transcript::may_leave_sandbox(path.as_ref(), command))
}
