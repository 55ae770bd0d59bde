//! The providers' own addresses, which no test through the binary may send to.

use tempfile::TempDir;

use super::*;

fn command(line: &str) -> Vec<OsString> {
    line.split(' ').map(Into::into).collect()
}

/// The ports and the launch for a command in an empty home.
fn wrapped(line: &str, variables: &[(&str, &str)]) -> (Ports, Launch) {
    let home = TempDir::new().unwrap();
    let here = Environment {
        variables: variables
            .iter()
            .map(|(name, value)| (name.to_string(), value.to_string()))
            .collect(),
        folder: home.path().to_owned(),
        home: home.path().to_owned(),
    };
    let ((client, mut launch), mut ports) = (Client::of(&command(line), None), Ports::default());
    client
        .keep_upstream(&here, &mut ports, &mut launch)
        .unwrap();
    (ports, launch)
}

#[test]
fn a_client_is_known_by_its_file_or_its_package() {
    for (line, client, own_arguments) in [
        ("/usr/local/bin/claude -p hi", Client::Claude, 2),
        ("Codex.cmd exec", Client::Codex, 1),
        ("npx -y @openai/codex@0.177.3 exec", Client::Codex, 1),
        ("pnpm dlx opencode-ai", Client::Opencode, 0),
        ("bunx @qwen-code/qwen-code", Client::Qwen, 0),
        ("python claude", Client::Other, 1),
        ("npx tsx agent.ts codex", Client::Other, 2),
        ("claude.py", Client::Other, 0),
        ("node", Client::Other, 0),
    ] {
        let (found, launch) = Client::of(&command(line), None);
        assert_eq!(
            (found, launch.arguments.0.len()),
            (client, own_arguments),
            "{line}"
        );
        assert_eq!([launch.program, launch.arguments.0].concat(), command(line));
    }
}

#[tokio::test]
async fn with_no_settings_each_client_keeps_its_makers_upstream() {
    let keys = [
        ("OPENAI_API_KEY", "sk-a"),
        ("ANTHROPIC_API_KEY", "sk-ant-b"),
    ];
    for (line, upstreams) in [
        ("claude", &["https://api.anthropic.com"][..]),
        (
            "codex",
            &[
                "https://api.openai.com/v1",
                "https://chatgpt.com/backend-api/codex",
            ],
        ),
        (
            "opencode",
            &["https://api.anthropic.com/v1", "https://api.openai.com/v1"],
        ),
        (
            "qwen",
            &["https://dashscope.aliyuncs.com/compatible-mode/v1"],
        ),
        (
            "agent",
            &["https://api.openai.com/v1", "https://api.anthropic.com"],
        ),
    ] {
        assert_eq!(wrapped(line, &keys).0.upstreams(), upstreams, "{line}");
    }
}

#[tokio::test]
async fn claude_code_keeps_its_tool_search_on_anthropics_api_unless_told_otherwise() {
    let search = |variables| {
        wrapped("claude", variables)
            .1
            .variables
            .remove("ENABLE_TOOL_SEARCH")
    };
    assert_eq!(search(&[]).as_deref(), Some("true"));
    assert_eq!(search(&[("ENABLE_TOOL_SEARCH", "false")]), None);
    assert_eq!(
        search(&[("ANTHROPIC_BASE_URL", "https://example.com")]),
        None
    );
}

#[tokio::test]
async fn qwen_code_is_told_that_the_gateway_leads_to_dashscope() {
    let variables = wrapped("qwen", &[("OPENAI_API_KEY", "a")]).1.variables;
    assert_eq!(
        variables["DASHSCOPE_PROXY_BASE_URL"],
        variables["OPENAI_BASE_URL"]
    );
}

#[tokio::test]
async fn codex_is_not_sent_where_a_variable_that_it_ignores_points() {
    let (ports, launch) = wrapped("codex", &[("OPENAI_BASE_URL", "https://example.com/v1")]);
    assert!(ports.upstreams().iter().all(|url| !url.contains("example")));
    assert!(launch.warnings[0].contains("--upstream"));
}
