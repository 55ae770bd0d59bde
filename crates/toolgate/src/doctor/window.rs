//! Says how much of a model's window an agent's first request leaves.

use toolgate_config::SMALL_WINDOW;

use super::{findings::Findings, refusals::RAISE_CONTEXT};
use crate::probe::LEAST_CONTEXT;

const ROOMY_CONTEXT: u64 = 32_000;

/// The tokens of each agent's first request under `wrap`, with three MCP servers: in a small
/// window, and in a larger one. `tests/clients/small_window.py` prints them.
const OPENINGS: [(&str, u64, u64); 4] = [
    ("Claude Code", 6400, 10_800),
    ("Codex", 6000, 8700),
    ("opencode", 5400, 7100),
    ("Qwen Code", 10_100, 14_100),
];

pub fn check(model: &str, tokens: u64, findings: &mut Findings) {
    let left = OPENINGS.map(|(agent, lean, usual)| {
        let opening = if tokens <= SMALL_WINDOW.into() {
            lean
        } else {
            usual
        };
        match tokens.saturating_sub(opening) / 100 * 100 {
            0 => format!("{agent} nothing"),
            left => format!("{agent} {left}"),
        }
    });
    let has = format!("{model} has a context of {tokens} tokens");
    let leaves = format!(
        "Under wrap, an agent's opening leaves about: {}.",
        left.join(", ")
    );
    match tokens {
        ..LEAST_CONTEXT => {
            let what = format!("{has}, which is too small for a coding agent.\n{leaves}");
            findings.problem("Context", &what, RAISE_CONTEXT);
        }
        LEAST_CONTEXT..ROOMY_CONTEXT => {
            let what = format!("{has}, so the model sees only its last result or two.\n{leaves}");
            findings.warning("Context", &what, RAISE_CONTEXT);
        }
        _ => findings.good("Context", &format!("{has}.\n{leaves}")),
    }
}
