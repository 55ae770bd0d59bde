//! The shell's own commands, and variables: setting the wrong one changes what a later program is
//! or does.

use super::{Call, options};
use crate::arg::{Arg, Output, among, quoted};
use crate::scan::Scan;
use crate::secrets::is_secret_variable;

/// These change only how output looks.
const COSMETIC: &str = "LANG LANGUAGE TZ TERM COLUMNS LINES NO_COLOR CLICOLOR CLICOLOR_FORCE \
    FORCE_COLOR GREP_COLOR GREP_COLORS LS_COLORS TIME_STYLE QUOTING_STYLE BLOCK_SIZE \
    GIT_OPTIONAL_LOCKS";

/// These choose programs, libraries or config files, or change how the shell reads words. So do the
/// prefixes.
const STEERING: &str = "PATH path HOME PWD OLDPWD IFS ENV SHELL SHELLOPTS CDPATH cdpath FPATH \
    fpath GLOBIGNORE PAGER MANPAGER EDITOR VISUAL BROWSER PS0 PS1 PS2 PS3 PS4 PROMPT_COMMAND \
    POSIXLY_CORRECT ZDOTDIR NULLCMD READNULLCMD GCONV_PATH LOCPATH TMPDIR GZIP BZIP BZIP2 UNZIP \
    UNZIPOPT ZIPINFO TAPE MORE MAGIC USER LOGNAME HOSTNAME EXECIGNORE HISTFILE OPTIND RANDOM \
    SRANDOM SECONDS HISTCMD MAILCHECK LINENO UID EUID PPID";
const STEERING_PREFIXES: &str =
    "LD_ DYLD_ GIT_ BASH LESS XDG_ AWK GAWK RIPGREP_ GREP_ TAR_ XZ_ SSH_ PIP_ NODE_ npm_";

/// Programs read these, although they lack the capitals and the underscore of most such names.
const EXPORTED: &str = "KUBECONFIG KUBERC GOAUTH GOCACHE GOCACHEPROG GOENV GOFLAGS GOINSECURE \
    GOMODCACHE GONOPROXY GOPATH GOPRIVATE GOPROXY GOROOT GOSUMDB GOTOOLCHAIN GOVCS GOWORK RUSTC \
    RUSTFLAGS CARGO PYTHONHOME PYTHONPATH PYTHONUSERBASE RUBYLIB RUBYOPT GEMRC PREFIX DEBUG \
    SSLKEYLOGFILE http_proxy https_proxy all_proxy no_proxy";

const PAGERS: &str = "PAGER GIT_PAGER GH_PAGER AWS_PAGER";

/// A shell variable is set. It is remembered if the assignment is `certain` to run.
pub(crate) fn assign(scan: &mut Scan, name: &str, value: Arg, certain: bool) {
    let valid = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    let pager_off = among(PAGERS, name) && matches!(value.literal(), Some("" | "cat"));
    let steers = among(STEERING, name)
        || STEERING_PREFIXES
            .split_whitespace()
            .any(|prefix| name.starts_with(prefix));
    if !valid || name == "_" || (steers && !pager_off && !is_cosmetic(name)) {
        scan.veto(format!(
            "setting {} can change what a program does",
            quoted(name)
        ));
    } else if is_conventional(name) && !pager_off && !is_cosmetic(name) {
        // Such a name may already be exported, and then reaches every program.
        scan.unproven(format!("{} may be read by a program", quoted(name)));
    } else if scan.variables.iter().any(|(known, _)| known == name) {
        scan.unproven(format!("cannot follow the value of {}", quoted(name)));
    }
    scan.mention(&value.text);
    if certain {
        scan.variables.push((name.into(), value));
    }
}

/// A variable is set for a program to see.
pub(crate) fn export(scan: &mut Scan, name: &str, value: Arg) {
    if !is_cosmetic(name) && !among(PAGERS, name) {
        scan.unproven(format!("{} may be read by a program", quoted(name)));
    }
    assign(scan, name, value, false);
}

fn is_conventional(name: &str) -> bool {
    among(EXPORTED, name) || (name.contains('_') && !name.contains(char::is_lowercase))
}

fn is_cosmetic(name: &str) -> bool {
    among(COSMETIC, name) || name.starts_with("LC_")
}

/// `None` if the program is not one of these.
pub(super) fn inspect(scan: &mut Scan, call: Call) -> Option<Output> {
    let args = call.args;
    match call.name {
        "exit" | "break" | "continue" | "wait" | "dirs" | "popd" | "jobs" | "alias" | "umask"
            if args.is_empty() => {}
        "exit" | "break" | "continue" if args.iter().all(|arg| arg.text.parse::<u8>().is_ok()) => {}
        "cd" | "pushd" => match options::parse(scan, call.name, &["inert -LP"], args)
            .operands
            .as_slice()
        {
            [] => scan.enter("~"),
            [directory] if directory.text != "-" => scan.enter(&directory.text),
            _ => scan.enter(&Output::Unknown.mark().to_string()),
        },
        "test" | "[" => test(scan, args),
        "printf" => printf(scan, args),
        "read" => {
            for name in options::parse(scan, "read", &["-rs -dnNpt="], args).operands {
                // Whether it runs is not certain, but its value is unknown either way.
                assign(scan, &name.text, Arg::new(call.stdin.mark()), true);
            }
        }
        "set" | "export" | "declare" | "typeset" | "printenv" if prints_environment(call) => {
            scan.secret("the environment")
        }
        "set" if args.iter().all(is_strictness_option) => {}
        "export" => {
            for arg in args {
                let (name, value) = arg.text.split_once('=').unwrap_or((&arg.text, ""));
                export(
                    scan,
                    name,
                    Arg {
                        text: value.into(),
                        splits: arg.splits,
                    },
                );
            }
        }
        "printenv" => {
            if let Some(name) = args
                .iter()
                .find(|name| name.literal().is_none_or(is_secret_variable))
            {
                scan.secret(&format!("the variable {}", quoted(&name.text)));
            }
        }
        _ => return None,
    }
    Some(Output::Unknown)
}

fn prints_environment(call: Call) -> bool {
    call.args.is_empty()
        || (call.name != "set" && call.args.iter().all(|arg| arg.text.starts_with('-')))
}

fn is_strictness_option(arg: &Arg) -> bool {
    let letters = arg
        .text
        .strip_prefix(['-', '+'])
        .filter(|letters| !letters.is_empty());
    letters.is_some_and(|letters| letters.chars().all(|c| "euxo".contains(c)))
        || among("pipefail errexit nounset", &arg.text)
}

/// `test -v 'a[$(command)]'` runs the command.
fn test(scan: &mut Scan, args: &[Arg]) {
    let could_be_v = |arg: &Arg| {
        among("-v -R", &arg.text)
            || arg.could_become_option()
            || arg.literal().is_none() && arg.text.starts_with('-')
    };
    let could_hide = |arg: &Arg| arg.literal().is_none_or(|text| text.contains('['));
    let in_pair = args
        .windows(2)
        .any(|pair| could_be_v(&pair[0]) && could_hide(&pair[1]));
    if in_pair
        || args
            .iter()
            .any(|arg| could_be_v(arg) && arg.could_multiply())
    {
        scan.veto("`test` could be given `-v`, which can run commands hidden in a subscript");
    }
}

/// `-v` and `%n` set variables.
fn printf(scan: &mut Scan, args: &[Arg]) {
    let format = args.iter().find(|arg| arg.text != "--");
    let assigns = |format: &str| {
        let conversion = |spec: &str| {
            spec.trim_start_matches(|c: char| !c.is_alphabetic() || "hjlLtz".contains(c))
                .starts_with('n')
        };
        format.starts_with("-v") || format.split('%').skip(1).any(conversion)
    };
    match format.map(Arg::literal) {
        Some(Some(format)) if assigns(format) => scan.veto("`printf` sets a variable"),
        Some(None) => scan.unproven("cannot tell the format of `printf`"),
        _ => scan.mention_all(args),
    }
}
