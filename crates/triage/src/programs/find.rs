//! `find`, whose arguments are an expression and not options.

use super::{Call, run};
use crate::arg::{Arg, Output, among, as_glob, quoted};
use crate::scan::Scan;

const ALONE: &str = "( ) ! , -a -and -o -or -not -print -print0 -ls -prune -quit -true -false \
    -empty -readable -writable -executable -nouser -nogroup -depth -d -xdev -mount -follow \
    -daystart -noleaf -nowarn -warn -ignore_readdir_race";
const WITH_VALUE: &str = "-type -xtype -maxdepth -mindepth -size -perm -user -group -uid -gid \
    -inum -links -samefile -mtime -atime -ctime -mmin -amin -cmin -used -newer -anewer -cnewer \
    -fstype -regextype -printf -lname -ilname";
const NAME_TESTS: &str = "-name -iname";
const PATH_TESTS: &str = "-path -ipath -wholename -iwholename -regex -iregex";
const RUNS: &str = "-exec -execdir -ok -okdir";
const WRITES: &str = "-delete -fprint -fprint0 -fprintf -fls";

pub(super) fn inspect(scan: &mut Scan, call: Call) -> Output {
    let mut rest = call.args;
    while rest
        .first()
        .is_some_and(|arg| among("-H -L -P -E -x -s -O1 -O2 -O3", &arg.text))
    {
        rest = &rest[1..];
    }
    let starts = rest
        .iter()
        .take_while(|arg| !arg.text.starts_with('-') && !among("( !", &arg.text))
        .count();
    let (roots, mut rest) = rest.split_at(starts);
    for root in roots {
        doubt(scan, root.could_become_option(), root);
        scan.list_under(&root.text);
    }
    if roots.is_empty() {
        scan.list_under(".");
    }
    let found = if is_narrowed(scan, rest) {
        Output::Vetted
    } else {
        Output::Listed
    };
    let mut output = found;
    let mut previous = "";
    while let Some(arg) = rest.split_off_first() {
        let word = arg.text.as_str();
        if among(RUNS, word) || among("-printf -ls", word) {
            output = Output::Unknown;
        }
        let names = among(NAME_TESTS, word) || among(PATH_TESTS, word);
        if among(WRITES, word) {
            scan.veto(format!("`find {word}` writes"));
        } else if among(RUNS, word) {
            rest = exec(scan, rest, found);
        } else if names
            || among(WITH_VALUE, word)
            || (word.starts_with("-newer") && word.len() == 8 && arg.literal().is_some())
        {
            let Some(value) = rest.split_off_first() else {
                break;
            };
            doubt(
                scan,
                value.could_multiply()
                    && (value.could_become_option() || value.text.starts_with('-')),
                value,
            );
            if names && !among("! -not", previous) {
                scan.mention(&as_glob(&value.text));
                if found == Output::Vetted && among(NAME_TESTS, word) {
                    scan.listed_names.push(value.text.clone());
                }
            }
        } else if !among(ALONE, word) {
            scan.unproven(format!(
                "{} is not a known part of a `find` expression",
                quoted(word)
            ));
        }
        previous = word;
    }
    output
}

fn doubt(scan: &mut Scan, doubtful: bool, arg: &Arg) {
    if doubtful {
        scan.unproven(format!(
            "{} could become an action of `find`",
            quoted(&arg.text)
        ));
    }
}

/// Whether every file found has passed a `-name` test that no secret passes.
fn is_narrowed(scan: &Scan, expression: &[Arg]) -> bool {
    let acts = |arg: &Arg| among(RUNS, &arg.text) || among("-print -print0 ,", &arg.text);
    let (tests, actions) =
        expression.split_at(expression.iter().position(acts).unwrap_or(expression.len()));
    let negates_group = tests
        .windows(2)
        .any(|pair| among("! -not", &pair[0].text) && pair[1].text == "(");
    let narrows = |branch: &[Arg]| {
        branch.windows(2).enumerate().any(|(at, pair)| {
            let negated = at > 0 && among("! -not", &branch[at - 1].text);
            let harmless = pair[1]
                .literal()
                .is_some_and(|pattern| !scan.could_be_secret(&as_glob(pattern)));
            among(NAME_TESTS, &pair[0].text) && !negated && harmless
        })
    };
    let branches_later = actions.iter().any(|arg| among("-o -or ,", &arg.text));
    !negates_group && !branches_later && tests.split(|arg| among("-o -or", &arg.text)).all(narrows)
}

/// Inspects the command that `words` start with, and returns what follows it.
fn exec<'a>(scan: &mut Scan, words: &'a [Arg], found: Output) -> &'a [Arg] {
    let ends = |at: usize| {
        words[at].text == ";" || (words[at].text == "+" && at > 0 && words[at - 1].text == "{}")
    };
    let Some(end) = (0..words.len()).find(|at| ends(*at)) else {
        scan.veto("cannot parse it: a command of `find` has no end");
        return &[];
    };
    // A path from `find` starts with its root, so it is never an option.
    let path = format!("./{}", found.mark());
    let mut command = Vec::new();
    for word in &words[..end] {
        // A word that turned out to be `;` would end the command early, and the rest would be
        // actions.
        doubt(scan, word.could_become_option(), word);
        command.push(Arg {
            text: word.text.replace("{}", &path),
            splits: word.splits,
        });
    }
    if words[end].text == "+" {
        // One more path stands for all the others.
        command.push(Arg::new(path));
    }
    run(scan, &command, Output::Unknown);
    &words[end + 1..]
}
