//! `git`: which subcommands only read, and with which options and operands.

use super::options::{self, Parsed};
use super::{Call, remote, searches, tools};
use crate::arg::{Arg, Output, STAR, among, as_glob, quoted};
use crate::scan::{Access, Scan};
use crate::search::{Files, Lines, Names, Search, Syntax, WHOLE_TREE};
use crate::secrets::is_secret_variable;

const GLOBAL: &str = "ordered -P -C= -cp! --config-env! --exec-path! --paginate! --no-pager \
    --no-optional-locks --literal-pathspecs --no-replace-objects --version";

const WRITES: &str = "add am apply bisect checkout checkout-index cherry-pick clone commit \
    commit-tree fast-import fetch filter-branch filter-repo format-patch gc init maintenance merge \
    mergetool difftool mv pack-refs prune pull push read-tree rebase repack replace reset restore \
    revert rm send-email sparse-checkout stage switch update-index update-ref write-tree bundle \
    credential";

/// Shared by the subcommands that walk history or show differences.
const HISTORY: &str = "-0123456789DEFNPRWabcgimpqrstuwz -GILSn= -BCMUl? -O< --output! --ext-diff! \
    --show-signature! --abbrev --abbrev-commit --no-abbrev --no-abbrev-commit --after= --before= \
    --since= --until= --author= --committer= --grep= --all --all-match --invert-grep \
    --ancestry-path --author-date-order --date-order --topo-order --reverse --boundary --branches \
    --tags --remotes --cherry --cherry-mark --cherry-pick --children --parents --count --date= \
    --decorate --no-decorate --first-parent --follow --format --pretty --oneline --full-history \
    --graph --left-right --left-only --right-only --max-count= --skip= --max-parents --min-parents \
    --merges --no-merges --no-walk --not --objects --simplify-by-decoration --source \
    --walk-reflogs --regexp-ignore-case --extended-regexp --fixed-strings --perl-regexp \
    --relative-date --no-notes --notes --binary --cached --staged --cc --check --color --no-color \
    --color-moved --color-words --word-diff --word-diff-regex= --compact-summary --diff-algorithm= \
    --diff-filter= --diff-merges= --dirstat --exit-code --find-copies --find-copies-harder \
    --find-renames --no-renames --full-index --function-context --histogram --patience --minimal \
    --ignore-all-space --ignore-blank-lines --ignore-space-change --ignore-space-at-eol \
    --ignore-cr-at-eol --ignore-submodules --merge-base --name-only --name-status --no-commit-id \
    --no-ext-diff --no-textconv --no-index --no-patch --no-prefix --numstat --patch \
    --patch-with-stat --pickaxe-all --pickaxe-regex --quiet --raw --relative --root --shortstat \
    --stat --submodule --summary --text --unified";

const REFS: &str = "--contains --no-contains --merged --no-merged --points-at= --sort= --format= \
    --color --no-color --column --no-column --ignore-case --list";
const BRANCH: &str = "-ailqrv --all --remotes --verbose --show-current --abbrev --no-abbrev \
    -CDMcdfmtu! --delete! --move! --copy! --force! --track! --set-upstream-to! --unset-upstream! \
    --edit-description!";
const LISTING: &str = "-l --list --contains --no-contains --merged --no-merged --points-at";

const GREP: &str = "-0123456789EFGHILPWachilnopqrvwz -ABCem= -f< -O! --open-files-in-pager! --and \
    --or --not --cached --untracked --no-index --count --name-only --files-with-matches \
    --files-without-match --line-number --ignore-case --word-regexp --invert-match \
    --extended-regexp --fixed-strings --perl-regexp --only-matching --heading --break --full-name \
    --show-function --function-context --all-match --color --no-color --context= --max-depth= \
    --quiet";

const CONFIG: &str = "-lz -f< -e! --file< --get --get-all --get-regexp --list --global --system \
    --local --worktree --show-origin --show-scope --name-only --null --bool --int --type= \
    --default= --add! --edit! --unset! --unset-all! --replace-all! --rename-section! \
    --remove-section!";

/// Subcommands whose operands are revisions and paths, whatever they are. Those marked `true` show
/// files' content.
const READERS: &[(&str, bool, &str)] = &[
    (
        "log show diff whatchanged diff-tree diff-index diff-files range-diff",
        true,
        HISTORY,
    ),
    ("rev-list", false, HISTORY),
    (
        "shortlog",
        false,
        "-ens --email --numbered --summary --all --no-merges --since= --until= --after= --before= \
         --author=",
    ),
    (
        "blame annotate",
        true,
        "-bceflnpstw -L= -CM? --contents< --date= --since= --porcelain --line-porcelain --root \
         --reverse --show-email --show-name --show-number --abbrev --ignore-rev=",
    ),
    ("cat-file", true, "-epst"),
    (
        "status",
        false,
        "-bsvz -u? --short --branch --long --porcelain --verbose --untracked-files --ignored \
         --show-stash --ignore-submodules --no-renames --ahead-behind",
    ),
    (
        "ls-files",
        false,
        "-cdfikmostuvz -x= --cached --deleted --modified --others --ignored --stage --unmerged \
         --directory --exclude= --exclude-standard --error-unmatch --full-name --eol \
         --recurse-submodules",
    ),
    (
        "ls-tree",
        false,
        "-dlrtz --long --name-only --name-status --full-name --full-tree --abbrev",
    ),
    (
        "rev-parse",
        false,
        "-q --abbrev-ref --short --verify --quiet --symbolic --symbolic-full-name --all --branches \
         --tags --show-toplevel --show-prefix --show-cdup --git-dir --git-common-dir \
         --absolute-git-dir --git-path= --is-inside-work-tree --is-inside-git-dir \
         --is-bare-repository --is-shallow-repository",
    ),
    (
        "describe name-rev",
        false,
        "--all --always --tags --long --dirty --contains --abbrev --exact-match --first-parent \
         --match= --exclude= --name-only",
    ),
    (
        "merge-base cherry",
        false,
        "-av --all --is-ancestor --fork-point --octopus --independent",
    ),
    (
        "show-ref show-branch",
        false,
        "-adqrs --all --head --heads --branches --tags --remotes --hash --verify --quiet \
         --dereference --abbrev --list",
    ),
    (
        "for-each-ref",
        false,
        "--count= --format= --sort= --contains --merged --no-merged --points-at=",
    ),
    (
        "check-ignore check-attr",
        false,
        "-anqvz --all --verbose --quiet --non-matching --no-index",
    ),
    (
        "count-objects version",
        false,
        "-Hv --verbose --human-readable --build-options",
    ),
];

pub(super) fn inspect(scan: &mut Scan, call: Call) -> Output {
    let global = options::parse(scan, "git", &[GLOBAL], call.args);
    for directory in global.values("-C") {
        scan.enter(&directory.text);
    }
    let Some((subcommand, args)) = global.operands.split_first() else {
        return Output::Unknown;
    };
    let Some(subcommand) = subcommand.literal() else {
        scan.veto("cannot tell which subcommand of `git` runs");
        return Output::Unknown;
    };
    let words = &global.operands;
    if remote::inspect(
        scan,
        Call {
            args: words,
            ..call
        },
    ) {
        return Output::Unknown;
    }
    let name = format!("git {subcommand}");
    if args
        .iter()
        .any(|arg| arg.text.contains("%G") || arg.text.contains("%(signature"))
    {
        scan.unproven("checking signatures runs another program");
    }
    let Some((_, shows, table)) = READERS.iter().find(|(names, ..)| among(names, subcommand))
    else {
        if !by_form(
            scan,
            subcommand,
            Call {
                name: &name,
                args,
                ..call
            },
        ) {
            scan.veto(format!("{} changes the repository", quoted(&name)));
        }
        return Output::Unknown;
    };
    let parsed = options::parse(scan, &name, &[table], args);
    if *shows {
        read_paths(scan, &parsed);
        if shows_patch(subcommand, &parsed) {
            search_paths(scan, &parsed, Lines::All);
        }
    } else {
        for path in &parsed.operands {
            scan.mention(&as_glob(&path.text));
        }
        if subcommand == "status" && parsed.has("-v --verbose") {
            search_paths(scan, &parsed, Lines::All);
        }
    }
    match subcommand {
        "rev-parse" | "merge-base" | "describe"
            if !parsed.has("--git-path") && !args.iter().any(could_be_echoed) =>
        {
            Output::Vetted
        }
        "ls-files" | "diff" if subcommand == "ls-files" || parsed.has("--name-only") => {
            scan.list_under(".");
            Output::Listed
        }
        _ => Output::Unknown,
    }
}

/// `git rev-parse` prints back the words that it does not know.
fn could_be_echoed(arg: &Arg) -> bool {
    !arg.text.starts_with('-') && arg.literal().is_none_or(|text| text.starts_with('.'))
}

/// A path may follow a revision and a colon, and `git` expands wildcards by itself.
fn read_paths(scan: &mut Scan, parsed: &Parsed) {
    let access = if parsed.has("--no-index") {
        Access::Recurse
    } else {
        Access::Search
    };
    for operand in parsed.operands.iter().chain(parsed.values("-L")) {
        if [":!", ":^", ":(exclude"]
            .iter()
            .any(|magic| operand.text.starts_with(magic))
        {
            continue;
        }
        for path in operand.text.split([':', ')']) {
            scan.read(&as_glob(path), access);
        }
    }
}

fn shows_patch(subcommand: &str, parsed: &Parsed) -> bool {
    let summaries = "-s --no-patch --name-only --name-status --numstat --quiet --shortstat --stat";
    let names_file = parsed
        .operands
        .iter()
        .any(|it| it.text.contains(':') && !it.text.starts_with(':'));
    parsed.has("-U -c -p -u --cc --patch --patch-with-stat --unified --word-diff")
        || (among("diff show range-diff", subcommand) && !parsed.has(summaries) && !names_file)
}

/// Notes that `lines` of the files under the paths are shown, or of all files if there is no path.
fn search_paths(scan: &mut Scan, parsed: &Parsed, lines: Lines) {
    let operands = parsed.operands.iter().map(|it| it.text.clone());
    let (mut roots, mut names) = (Vec::new(), Names::default());
    let is_untracked = parsed.has("--no-index --untracked");
    for operand in operands {
        match operand.strip_prefix(['*', STAR]) {
            Some(ending) => names.included.push(format!("*{ending}")),
            // Any other may be a revision.
            None if is_untracked || scan.exists(&operand) => roots.push(operand),
            None => {}
        }
    }
    if !roots.is_empty() && !names.included.is_empty() {
        (roots, names) = Default::default();
    }
    if roots.is_empty() {
        roots.push(if is_untracked {
            ".".to_owned()
        } else {
            scan.repository()
        });
    }
    scan.search(Search {
        roots,
        depth: WHOLE_TREE,
        files: if is_untracked {
            Files::All
        } else {
            Files::Tracked
        },
        names,
        lines,
    });
}

/// Subcommands that read in one form and write in another. Returns `false` for a form that writes.
fn by_form(scan: &mut Scan, subcommand: &str, call: Call) -> bool {
    let mut parse = |tables: &[&str]| options::parse(scan, call.name, tables, call.args);
    let verb = call.args.first().map(|arg| arg.text.as_str());
    match subcommand {
        "branch" => {
            let parsed = parse(&[BRANCH, REFS]);
            parsed.operands.is_empty() || parsed.has(LISTING)
        }
        "tag" => {
            let parsed = parse(&[
                "-il -n? -Fadefmsuv! --annotate! --delete! --force! --message! --sign! --verify!",
                REFS,
            ]);
            parsed.operands.is_empty() || parsed.has(LISTING)
        }
        "clean" => {
            parse(&["-Xdfnqx -e= -i! --interactive! --dry-run --force --quiet --exclude="])
                .has("-n --dry-run")
                && !call.args.iter().any(|arg| arg.text.starts_with("--no"))
        }
        "symbolic-ref" => {
            let parsed = parse(&["-q -dm! --delete! --short --quiet"]);
            matches!(parsed.operands.as_slice(), [name] if !name.could_multiply())
        }
        "config" => {
            let parsed = parse(&["ordered", CONFIG]);
            config(scan, &parsed)
        }
        "grep" => {
            let mut parsed = parse(&[GREP]);
            let patterns = parsed.take_scripts("-e", "-f");
            if !parsed.has("-L -c -l -q --count --files-with-matches --name-only --quiet") {
                let lines = searches::lines(&parsed, &patterns, Syntax::Basic, false);
                search_paths(scan, &parsed, lines);
            }
            for pattern in patterns {
                if pattern.could_multiply() {
                    scan.read(&pattern.text, Access::Search);
                }
            }
            read_paths(scan, &parsed);
            true
        }
        "reflog" | "stash" => {
            let reads = if subcommand == "stash" {
                verb.is_some_and(|verb| among("list show", verb))
            } else {
                !call
                    .args
                    .iter()
                    .any(|arg| among("expire delete drop write", &arg.text))
            };
            let parsed = parse(&[HISTORY]);
            if shows_patch(subcommand, &parsed) {
                search_paths(scan, &parsed, Lines::All);
            }
            read_paths(scan, &parsed);
            reads
                && parsed
                    .operands
                    .first()
                    .is_none_or(|verb| verb.literal().is_some())
        }
        "remote" => match parse(&["-nv --verbose --all --push"])
            .operands
            .first()
            .map(|verb| verb.text.as_str())
        {
            None | Some("get-url") => true,
            Some("show") => {
                scan.unproven("`git remote show` uses the network");
                true
            }
            Some(_) => false,
        },
        "worktree" | "submodule" | "notes" => {
            parse(&["-vz --porcelain --verbose --recursive --cached"]);
            verb.is_none_or(|verb| among("list status show", verb))
        }
        _ if among(WRITES, subcommand) => false,
        _ => {
            tools::inspect(scan, call);
            true
        }
    }
}

fn config(scan: &mut Scan, parsed: &Parsed) -> bool {
    let sensitive = |key: &Arg| {
        !key.text.contains("author")
            && (is_secret_variable(&key.text) || key.text.ends_with("extraheader"))
    };
    if let Some(key) = parsed.operands.iter().find(|key| sensitive(key)) {
        scan.secret(&format!("the setting {}", quoted(&key.text)));
    }
    let plain = parsed
        .operands
        .iter()
        .all(|operand| operand.literal().is_some_and(|text| !text.starts_with('-')));
    plain
        && match parsed.operands.as_slice() {
            _ if parsed.has("-l --list --get --get-all --get-regexp") => true,
            [key] => key.text.contains('.') || key.text == "list",
            [verb, _] => verb.text == "get",
            _ => false,
        }
}
