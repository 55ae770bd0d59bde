//! Programs that run another program, which is inspected in its turn.

use super::{Call, export, options, run};
use crate::arg::{Arg, Output};
use crate::scan::Scan;

const XARGS: &str = "ordered gnu -0prtx -EILPdns= -eil? -a< --arg-file< --null --delimiter= \
    --max-args= --max-procs= --max-chars= --max-lines --replace --no-run-if-empty --verbose --exit";

/// `None` if the program is not one of these.
pub(super) fn inspect(scan: &mut Scan, call: Call) -> Option<Output> {
    let table = match call.name {
        "command" => "ordered -pvV",
        "builtin" | "busybox" => "ordered",
        "time" => "ordered -pv -f= -oa! --output! --append! --format= --verbose --portability",
        "nice" => "ordered -0123456789 -n= --adjustment=",
        "timeout" => {
            "ordered -v -ks= --kill-after= --signal= --foreground --preserve-status --verbose"
        }
        "stdbuf" => "ordered -eio= --input= --output= --error=",
        "env" => "ordered -0i -u= -S! --split-string! --null --ignore-environment --unset=",
        "bash" | "sh" | "dash" | "zsh" => "ordered -celux -o= --login --noprofile --norc",
        "xargs" => XARGS,
        _ => return None,
    };
    let parsed = options::parse(scan, call.name, &[table], call.args);
    let mut words = parsed.operands.as_slice();
    match call.name {
        "command" if parsed.has("-v -V") => return Some(Output::Vetted),
        "bash" | "sh" | "dash" | "zsh" => return Some(inner_shell(scan, call.name, &parsed)),
        "xargs" => return Some(xargs(scan, &parsed, call.stdin)),
        "timeout" => {
            let duration = words.split_off_first();
            if duration.is_some_and(Arg::could_multiply) {
                scan.veto("cannot tell which program `timeout` runs");
            }
        }
        "env" => {
            while let Some((name, value)) = words
                .first()
                .filter(|word| !word.splits)
                .and_then(|word| word.text.split_once('='))
            {
                export(scan, name, Arg::new(value));
                words = &words[1..];
            }
            if words.is_empty() {
                scan.secret("the environment");
            }
        }
        _ => {}
    }
    Some(run(scan, words, call.stdin))
}

fn inner_shell(scan: &mut Scan, name: &str, parsed: &options::Parsed) -> Output {
    if parsed.values("-o").any(|option| option.text != "pipefail") {
        scan.unproven("a shell option can change how a script is read");
    }
    match (
        parsed.has("-c"),
        parsed.operands.first().and_then(Arg::literal),
    ) {
        (true, Some(script)) => {
            if name != "bash" && (script.contains("[[") || script.contains("$'")) {
                scan.unproven(format!(
                    "`{name}` may read the script differently from Bash"
                ));
            }
            scan.mention_all(parsed.operands.iter().skip(1));
            let ours = std::mem::take(&mut scan.variables);
            let output = (scan.inspect_script)(scan, script);
            scan.variables = ours;
            return output;
        }
        (false, Some(script)) if script != "-" && !script.starts_with("/dev/") => {
            scan.unproven("it runs a shell script")
        }
        _ => scan.veto(format!("cannot tell what `{name}` runs")),
    }
    Output::Unknown
}

/// What `xargs` reads can be any number of words, options included.
fn xargs(scan: &mut Scan, parsed: &options::Parsed, stdin: Output) -> Output {
    let input = if parsed.has("-a --arg-file") {
        Output::Unknown
    } else {
        stdin
    }
    .mark();
    let mut words = if parsed.operands.is_empty() {
        vec![Arg::new("echo")]
    } else {
        parsed.operands.clone()
    };
    let mut placeholders: Vec<_> = parsed.values("-I -i --replace").map(Arg::literal).collect();
    if parsed.has("-i --replace") {
        placeholders.push(Some("{}"));
    }
    for placeholder in &placeholders {
        match placeholder.filter(|text| !text.is_empty()) {
            Some(text) => words
                .iter_mut()
                .for_each(|word| word.text = word.text.replace(text, &input.to_string())),
            None => scan.veto("cannot tell what `xargs` replaces"),
        }
    }
    // A later `-L` or `-n` cancels the replacing.
    if placeholders.is_empty() || parsed.has("-L -l -n --max-lines --max-args") {
        words.push(Arg {
            text: input.into(),
            splits: true,
        });
    }
    match run(scan, &words, Output::Unknown) {
        Output::Listed => Output::Listed,
        _ => Output::Unknown,
    }
}
