//! Package managers.

use super::{
    Client, PLAIN, Read, anything, bare_names, each, each_operand, is_bare_name, is_made_of, is_on,
    no_operand,
};
use crate::arg::among;
use crate::programs::options::Parsed;
use crate::scan::Scan;

pub(super) const CLIENTS: &[Client] = &[
    Client {
        names: "npm",
        leading: "whole -g --global --json --registry@ --userconfig@",
        common: "whole -g --global --json -p --parseable -l --long -w= --workspace= --workspaces \
            --registry@ --userconfig@",
        reads: NPM,
        secrets: "token",
        dumps: "config|c|get",
        ..PLAIN
    },
    Client {
        names: "pnpm",
        leading: "whole -r --recursive --filter= --registry@",
        common: "whole -g --global --json --long -r --recursive --filter= -P --prod -D --dev \
            --registry@",
        reads: PNPM,
        secrets: "token",
        dumps: "config|c|get",
        ..PLAIN
    },
    // Yarn runs the project's script of any name that is not built in, so this has only the names
    // that both Yarn 1 and its successors have.
    Client {
        names: "yarn",
        common: "whole --json --registry@",
        reads: &[
            (
                "info|why",
                node_packages,
                "-A --all -R --recursive --name-only",
            ),
            ("workspaces list|info", no_operand, "-v --verbose"),
        ],
        dumps: "config",
        ..PLAIN
    },
    Client {
        names: "pip pip3",
        common: "-qv --quiet --verbose --disable-pip-version-check -i@ --index-url@ \
            --extra-index-url@ --proxy@ --log! --python!",
        reads: PIP,
        dumps: "config",
        ..PLAIN
    },
    Client {
        names: "uv",
        reads: &[
            (
                "pip list|freeze|check|tree, tool|python list",
                no_operand,
                "--depth= --format= --outdated",
            ),
            ("pip show", bare_names, "-f --files"),
        ],
        secrets: "auth token",
        ..PLAIN
    },
    Client {
        names: "cargo",
        common: "-qv --quiet --verbose --color= --frozen --locked --offline --index@ --config!",
        reads: CARGO,
        dumps: "config",
        ..PLAIN
    },
    Client {
        names: "go",
        common: "whole",
        reads: GO,
        ..PLAIN
    },
    Client {
        names: "brew",
        reads: &[(
            "info|list|ls|search|deps|uses|leaves|desc",
            formulae,
            "-1 --cask --formula --installed --json --tree --versions",
        )],
        ..PLAIN
    },
    Client {
        names: "apt apt-cache",
        reads: &[(
            "list|search|show|policy|depends|rdepends",
            bare_names,
            "--installed --names-only --upgradable",
        )],
        ..PLAIN
    },
    Client {
        names: "conda mamba micromamba",
        reads: &[("list|search, env list", bare_names, "-n= --json --name=")],
        dumps: "config",
        ..PLAIN
    },
    Client {
        names: "gem",
        reads: &[(
            "list|search|info|outdated",
            bare_names,
            "-adelr --all --details --exact --local --remote -s@ --source@",
        )],
        dumps: "environment|env",
        ..PLAIN
    },
];

const NPM: &[Read] = &[
    ("view|info|show|v", node_packages, ""),
    (
        "ls|list|outdated|explain|why",
        node_packages,
        "-a --all --depth= --include= --omit= --package-lock-only",
    ),
    ("search", anything, "--searchlimit="),
    (
        "audit",
        no_operand,
        "--audit-level= --include= --omit= --production --fix!",
    ),
    ("whoami|ping|fund|root|prefix", no_operand, ""),
    ("dist-tag|owner ls, pkg get", node_packages, ""),
];

const PNPM: &[Read] = &[
    ("view|info|show", node_packages, ""),
    (
        "list|ls|why|outdated",
        node_packages,
        "--compatible --depth= --format= --parseable",
    ),
    ("search", anything, ""),
    ("audit", no_operand, "--audit-level= --fix!"),
    ("whoami|root, licenses list|ls", no_operand, ""),
];

const PIP: &[Read] = &[
    (
        "list|freeze|check",
        no_operand,
        "-elou --all --editable --exclude= --exclude-editable --format= --local --not-required \
         --outdated --pre --uptodate --user",
    ),
    ("show", bare_names, "-f --files"),
    ("index versions", bare_names, "--json --pre"),
];

const CARGO: &[Read] = &[
    ("search", anything, "--limit="),
    ("info", node_packages, ""),
    (
        "tree",
        lock_is_kept,
        "-d -Fefip= --all-features --depth= --duplicates --edges= --features= --format= \
         --invert= --no-dedupe --no-default-features --package= --prefix= --target= --workspace",
    ),
    (
        "metadata",
        lock_is_kept,
        "--all-features --features= --format-version= --no-default-features --no-deps",
    ),
    ("version|locate-project", no_operand, "--workspace"),
];

const GO: &[Read] = &[
    (
        "list",
        go_modules,
        "-deps -e -f= -json -m -retracted -test -u -versions -toolexec!",
    ),
    ("doc", go_modules, "-all -c -short -src -u"),
    ("mod graph|why|verify", go_modules, "-m"),
    ("env", go_variables, "-json -u! -w!"),
];

/// A name with a scope and a version, or a field. A path, an address or `user/repository` would be
/// fetched from elsewhere, and may be built.
fn node_packages(scan: &mut Scan, parsed: &Parsed) {
    each_operand(scan, parsed, |spec| {
        let unscoped = match spec.strip_prefix('@').and_then(|it| it.split_once('/')) {
            Some((scope, name)) if is_bare_name(scope) => name,
            _ => spec,
        };
        let (name, version) = unscoped.split_once('@').unwrap_or((unscoped, ""));
        is_bare_name(name)
            && is_made_of(version, "-+.^~<>=*| ")
            && !version.starts_with('.')
            && ![".tgz", ".tar", ".gz"].iter().any(|it| spec.ends_with(it))
    });
}

/// Homebrew runs a formula that is given as a file, and adds a tap that is named.
fn formulae(scan: &mut Scan, parsed: &Parsed) {
    each_operand(scan, parsed, |name| {
        is_made_of(name, "-_.@+") && !name.ends_with(".rb") && !name.ends_with(".json")
    });
}

fn lock_is_kept(scan: &mut Scan, parsed: &Parsed) {
    if !is_on(parsed, "--locked --frozen --no-deps") {
        scan.unproven("without `--locked`, `cargo` may write `Cargo.lock`");
    }
    no_operand(scan, parsed);
}

/// A module's path begins with the host that may be asked for it.
fn go_modules(scan: &mut Scan, parsed: &Parsed) {
    let public = "github.com gitlab.com golang.org google.golang.org cloud.google.com gopkg.in \
        go.uber.org go.opentelemetry.io k8s.io sigs.k8s.io";
    each_operand(scan, parsed, |path| {
        let first = path.split(['/', '@']).next().unwrap_or(path);
        let is_symbol = first == path
            && (path.split_once('.')).is_some_and(|(_, name)| name.starts_with(char::is_uppercase));
        !first.contains('.') || is_symbol || among(". .. ...", first) || among(public, first)
    });
}

/// The address of a proxy can hold a password.
fn go_variables(scan: &mut Scan, parsed: &Parsed) {
    if parsed.operands.is_empty() {
        scan.unproven("`go env` prints settings, which can hold secrets");
    }
    let harmless = "CGO_ENABLED GO111MODULE GOARCH GOBIN GOCACHE GOFLAGS GOHOSTARCH GOHOSTOS GOMOD \
        GOMODCACHE GOOS GOPATH GOPRIVATE GOROOT GOTOOLCHAIN GOVERSION GOWORK";
    each(scan, &parsed.operands, |name| among(harmless, name));
}
