//! `gh`, `glab`, and the subcommands of `git` that ask a remote.

use super::{
    Client, PLAIN, Read, anything, bare_names, each, each_operand, is_bare_name, is_made_of,
    names_a_server, no_operand,
};
use crate::arg::among;
use crate::programs::options::Parsed;
use crate::scan::{Access, Scan};

pub(super) const CLIENTS: &[Client] = &[
    Client {
        names: "gh",
        leading: "-R= --repo=",
        common: "-R= --repo= -qt= --jq= --json= --template= -L= --limit= --help -w! --web! \
            --hostname@",
        urls: "https://github.com/",
        reads: GH,
        secrets: "auth token|git-credential",
        dumps: "config get|list|ls, variable get|list|ls",
        check: github_options,
    },
    Client {
        names: "glab",
        leading: "-R= --repo=",
        common: "-R= --repo= --page= --per-page= --help -w! --web! --hostname@",
        urls: "https://gitlab.com/",
        reads: GLAB,
        secrets: "auth git-credential|docker-helper, variable|var get|list|ls|export, \
            config get",
        check: gitlab_options,
        ..PLAIN
    },
    Client {
        names: "git",
        leading: "-v --verbose",
        urls: "https://github.com/ https://gitlab.com/ https://bitbucket.org/ \
            https://codeberg.org/",
        reads: &[
            (
                "ls-remote",
                git_remote,
                "ordered -bqt -h --heads --branches --tags --refs --quiet --symref --exit-code \
                 --sort= -u! --upload-pack! --exec!",
            ),
            ("remote show", bare_names, "-n"),
        ],
        ..PLAIN
    },
];

const GH: &[Read] = &[
    (
        "pr list|ls",
        no_operand,
        "-d -ABHSals= --app= --assignee= --author= --base= --draft --head= --label= --search= \
         --state=",
    ),
    ("pr|issue view", anything, "-c --comments"),
    (
        "pr diff",
        anything,
        "-e= --color= --exclude= --name-only --patch",
    ),
    (
        "pr checks",
        anything,
        "-i= --fail-fast --interval= --required --watch",
    ),
    ("pr|issue status", no_operand, "-c --conflict-status"),
    (
        "issue list|ls",
        no_operand,
        "-ASalms= --app= --assignee= --author= --label= --mention= --milestone= --search= \
         --state= --type=",
    ),
    (
        "run list|ls",
        no_operand,
        "-a -bcesuw= --all --branch= --commit= --created= --event= --status= --user= --workflow=",
    ),
    (
        "run view",
        anything,
        "-v -aj= --attempt= --exit-status --job= --log --log-failed --verbose",
    ),
    (
        "run watch",
        anything,
        "-i= --compact --exit-status --interval=",
    ),
    ("workflow list|ls", no_operand, "-a --all"),
    ("workflow view", anything, "-y -r= --ref= --yaml"),
    (
        "release list|ls",
        no_operand,
        "-O= --exclude-drafts --exclude-pre-releases --order=",
    ),
    ("release view", anything, ""),
    ("repo view", github_repositories, "-b= --branch="),
    (
        "repo list|ls",
        github_repositories,
        "-l= --archived --fork --language= --no-archived --source --topic= --visibility=",
    ),
    (
        "label list|ls",
        no_operand,
        "-S= --order= --search= --sort=",
    ),
    (
        "cache list|ls",
        no_operand,
        "-OSkr= --key= --order= --ref= --sort=",
    ),
    ("gist|org|extension list|ls", no_operand, "--public"),
    ("ruleset list|ls|view", anything, "-p -o= --org= --parents"),
    (
        "project list|ls|view|item-list|field-list",
        anything,
        "--closed --format= --owner= --query=",
    ),
    (
        "search issues|prs",
        anything,
        "-BH= --app= --archived --assignee= --author= --base= --checks= --closed= --commenter= \
         --comments= --created= --draft --head= --include-prs --involves= --label= --language= \
         --locked --match= --mentions= --merged --merged-at= --milestone= --no-assignee \
         --no-label --no-milestone --order= --owner= --review= --review-requested= \
         --reviewed-by= --sort= --state= --updated= --visibility=",
    ),
    (
        "search repos|code|commits",
        anything,
        "--archived --author= --author-date= --committer= --committer-date= --created= \
         --extension= --filename= --forks= --hash= --include-forks= --language= --license= \
         --match= --merge --order= --owner= --size= --sort= --stars= --topic= --updated= \
         --visibility=",
    ),
    ("status, version", no_operand, "-eo= --exclude= --org="),
    ("auth status", login_status, "-at --active --show-token -h@"),
    ("api", github_endpoint, API),
];

const GLAB: &[Read] = &[
    (
        "mr list|ls",
        no_operand,
        "-AMcd -FPaglmprst= --all --assignee= --author= --closed --draft --group= --label= \
         --merged --milestone= --not-draft --not-label= --order= --reviewer= --search= --sort= \
         --source-branch= --target-branch= --output=",
    ),
    (
        "issue|incident list|ls",
        no_operand,
        "-Ac -FOPaglmp= --all --assignee= --author= --closed --group= --in= --label= \
         --milestone= --not-label= --order= --output= --search= --sort=",
    ),
    (
        "mr|issue|incident view|show",
        anything,
        "-cs -FPp= --comments --output= --system-logs",
    ),
    ("mr diff|approvers|issues", anything, "--color= --raw"),
    (
        "ci|pipeline list",
        no_operand,
        "-FPprs= --ref= --sha= --sort= --source= --status= --username= --output=",
    ),
    (
        "ci|pipeline status",
        no_operand,
        "-c -b= --branch= --compact",
    ),
    (
        "ci|pipeline get|trace",
        anything,
        "-d -Fbp= --branch= --output= --pipeline-id= --with-job-details",
    ),
    ("release|label list|ls", no_operand, "-FPp= --output="),
    ("release view", anything, ""),
    // As JSON, a project shows its runners' token.
    ("repo|project view", gitlab_repositories, "-b= --branch="),
    (
        "repo|project list|ls|search",
        no_operand,
        "-am -Pgps= --all --group= --member --mine --search= --starred",
    ),
    ("version", no_operand, ""),
    ("auth status", login_status, "-at --all --show-token"),
    ("api", gitlab_endpoint, API),
];

/// A field turns the request into a POST.
const API: &str = "-i -H= --header= --include --paginate --silent --slurp -FXf! --field! --input! \
    --method! --raw-field!";

/// The parts of a repository's API that hold no key, hook, variable or secret.
const GITHUB_PARTS: &str = "assignees branches check-runs check-suites collaborators comments \
    commits compare contents contributors events forks git issues labels languages license \
    milestones pulls readme releases stargazers stats statuses subscribers tags topics";
const GITLAB_PARTS: &str = "issues jobs labels languages members merge_requests milestones \
    pipelines releases repository";

fn github_options(scan: &mut Scan, parsed: &Parsed) {
    for repository in parsed.values("-R --repo") {
        check_github_repository(scan, &repository.text);
    }
    for filter in parsed.values("-q --jq") {
        let mut words = filter
            .text
            .split(|c: char| !c.is_alphanumeric() && !"._".contains(c));
        let is_environment = |word: &str| among("env ENV", word.split('.').next().unwrap_or(word));
        if words.any(is_environment) {
            scan.secret("the environment");
        }
    }
}

fn github_repositories(scan: &mut Scan, parsed: &Parsed) {
    for repository in &parsed.operands {
        check_github_repository(scan, &repository.text);
    }
}

/// `HOST/OWNER/REPO` would send a token to that host.
fn check_github_repository(scan: &mut Scan, written: &str) {
    let path = written.strip_prefix("https://").unwrap_or(written);
    let path = path.strip_prefix("github.com/").unwrap_or(path);
    if !is_made_of(path, "-_./") || path.trim_end_matches('/').matches('/').count() > 1 {
        names_a_server(scan, written);
    }
}

fn gitlab_options(scan: &mut Scan, parsed: &Parsed) {
    each(scan, parsed.values("-R --repo"), is_gitlab_repository);
}

fn gitlab_repositories(scan: &mut Scan, parsed: &Parsed) {
    each_operand(scan, parsed, is_gitlab_repository);
}

/// Groups nest, so only a dot tells a host from a group.
fn is_gitlab_repository(written: &str) -> bool {
    let path = written.strip_prefix("https://").unwrap_or(written);
    let path = path.strip_prefix("gitlab.com/").unwrap_or(path);
    let group = path.split('/').next().unwrap_or(path);
    is_made_of(path, "-_./") && !group.contains('.') && group != "localhost"
}

fn login_status(scan: &mut Scan, parsed: &Parsed) {
    if parsed.has("-t --show-token") {
        scan.secret("the login's token");
    }
    no_operand(scan, parsed);
}

fn github_endpoint(scan: &mut Scan, parsed: &Parsed) {
    check_endpoint(scan, parsed, |path| match path {
        _ if path.iter().take(3).any(|part| part.contains('%')) => false,
        ["user" | "rate_limit" | "meta" | "notifications" | "issues"]
        | ["search" | "licenses", ..]
        | ["users" | "orgs", _]
        | ["repos", _, _] => true,
        ["user", part] | ["users" | "orgs", _, part] => among(
            "events followers issues members orgs repos starred teams",
            part,
        ),
        ["repos", _, _, "actions", part, ..] => among("artifacts jobs runs workflows", part),
        ["repos", _, _, part, ..] => among(GITHUB_PARTS, part),
        _ => false,
    });
}

/// A project or a group itself is left out: its record holds the runners' token.
fn gitlab_endpoint(scan: &mut Scan, parsed: &Parsed) {
    check_endpoint(scan, parsed, |path| match path {
        ["user" | "version" | "issues" | "merge_requests"] => true,
        ["projects" | "groups", _, part, rest @ ..] => {
            among(GITLAB_PARTS, part) && !rest.iter().any(|it| it.starts_with("variables"))
        }
        _ => false,
    });
}

fn check_endpoint(scan: &mut Scan, parsed: &Parsed, is_harmless: fn(&[&str]) -> bool) {
    each(scan, parsed.values("-H --header"), |header| {
        let name = header.split(':').next().unwrap_or(header).to_lowercase();
        among("accept x-github-api-version", &name)
    });
    for endpoint in &parsed.operands {
        let path = endpoint.text.split('?').next().unwrap_or_default();
        let path = path.strip_prefix('/').unwrap_or(path).trim_end_matches('/');
        let decoded = path.replace("%2F", "/").replace("%2f", "/");
        // It may end in the name of a file in the repository.
        scan.read(&decoded, Access::Search);
        // The server may resolve dots, empty parts and escapes into another path.
        let is_plain = is_made_of(&decoded, "-_.:{}/@+")
            && !decoded.split('/').any(|it| matches!(it, "" | "." | ".."));
        let parts: Vec<_> = path.split('/').collect();
        each(scan, [endpoint], |_| is_plain && is_harmless(&parts));
    }
}

/// Patterns follow the remote. Any other address could be a helper's, as in `ext::command`.
fn git_remote(scan: &mut Scan, parsed: &Parsed) {
    each(scan, parsed.operands.first(), |remote| {
        is_bare_name(remote) || remote.starts_with("https://")
    });
    each_operand(scan, parsed, |word| !word.starts_with('-'));
}
