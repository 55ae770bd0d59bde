//! Namespaces, the directory that shows them, and the way back from what it shows to a tool.
#![cfg(test)]

use toolgate_select::{Listed, Namespaces, directory};

const NAMES: [&str; 13] = [
    "mcp__github__create_issue",
    "mcp__github__list_issues",
    "mcp__github__search",
    "mcp__github__merge",
    "mcp_slack_post",
    "jira.search",
    "browser_click",
    "browser_type",
    "get_time",
    "get_date",
    "mcp_ping",
    "lonely_tool",
    "charge",
];

fn namespaces() -> Namespaces {
    Namespaces::find(&NAMES, |name| {
        (name == "charge").then(|| "billing".to_owned())
    })
}

fn tokens(text: &str) -> usize {
    text.len().div_ceil(4)
}

fn write(names: &[&str], namespaces: Option<&Namespaces>, budget: usize) -> String {
    let listed = |(tool, &name)| Listed {
        tool,
        name,
        description: "Use this tool on a repository.",
    };
    directory(
        &names.iter().enumerate().map(listed).collect::<Vec<_>>(),
        namespaces,
        budget,
        tokens,
    )
}

#[test]
fn namespaces_come_from_names_and_mappings_but_not_from_verbs_or_mcp() {
    let namespaces = namespaces();
    assert_eq!(
        namespaces.names(),
        ["billing", "browser", "github", "jira", "slack"]
    );
    assert_eq!(
        [4, 8, 10, 11, 99].map(|tool| namespaces.of(tool)),
        [Some("slack"), None, None, None, None]
    );
}

#[test]
fn a_namespace_may_be_written_loosely() {
    for written in ["github", "GitHub", "mcp__github", "mcp__github__*"] {
        assert_eq!(namespaces().members(written), [0, 1, 3, 2], "{written}");
    }
    assert!(namespaces().members("mcp").is_empty() && namespaces().members("").is_empty());
}

#[test]
fn a_written_name_resolves_by_its_most_exact_reading() {
    let namespaces = namespaces();
    for written in [
        "create_issue",
        "github.create_issue",
        "`CreateIssue`",
        "mcp__github__*create_issue",
        "issue",
    ] {
        assert_eq!(namespaces.resolve(written), [0], "{written}");
    }
    assert_eq!(namespaces.resolve("search"), [5, 2]);
    assert_eq!(namespaces.resolve("jira.search"), [5]);
    assert!(namespaces.resolve("time").is_empty() && namespaces.resolve("_").is_empty());
}

#[test]
fn a_namespace_shows_its_prefix_once_with_a_summary() {
    let expected = "other: browser_click browser_type get_date get_time jira.search lonely_tool \
        mcp_ping\nmcp__github__* (repository): create_issue list_issues merge search\nbilling: \
        charge\nslack: mcp_slack_post";
    assert_eq!(write(&NAMES, Some(&namespaces()), 1000), expected);
}

#[test]
fn a_flat_list_has_whole_names_on_one_line() {
    assert_eq!(
        write(&["mcp__a__y", "two\nlines", "mcp__a__x"], None, 100),
        r#"mcp__a__x mcp__a__y "two\nlines""#
    );
}

#[test]
fn five_thousand_tools_fit_any_budget_and_what_is_left_out_is_counted() {
    let names: Vec<_> = (0..5000)
        .map(|tool| format!("mcp__server{}__action_{tool}", tool % 100))
        .collect();
    let names: Vec<_> = names.iter().map(String::as_str).collect();
    let namespaces = Namespaces::find(&names, |_| None);
    for (budget, lines, ending) in [(4000, 100, " more)"), (100, 11, "more tools)"), (0, 0, "")] {
        let text = write(&names, Some(&namespaces), budget);
        assert!((budget * 3 / 4..=budget).contains(&tokens(&text)), "{text}");
        assert!(
            text.lines().count() >= lines && text.ends_with(ending),
            "{text}"
        );
    }
    assert!(tokens(&write(&names, None, 500)) <= 500);
}
