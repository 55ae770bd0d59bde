//! Says what one program does with its arguments. A program that is not listed is never proven to
//! only read.

mod awk;
mod builtins;
mod find;
mod git;
mod options;
mod readers;
mod remote;
mod searches;
mod sed;
mod tools;
mod wrappers;

pub(super) use builtins::{assign, export};

use super::arg::{Arg, Output, quoted};
use super::scan::Scan;

/// A program in one of these is taken to be the system's own.
const SYSTEM_DIRECTORIES: [&str; 6] = [
    "/bin",
    "/usr/bin",
    "/sbin",
    "/usr/sbin",
    "/usr/local/bin",
    "/opt/homebrew/bin",
];

/// One program with its arguments.
#[derive(Clone, Copy)]
struct Call<'a> {
    name: &'a str,
    args: &'a [Arg],
    stdin: Output,
}

/// Inspects a command's words, the first of which names the program.
pub(super) fn run(scan: &mut Scan, words: &[Arg], stdin: Output) -> Output {
    let Some((program, args)) = words.split_first() else {
        return Output::Unknown;
    };
    let Some(path) = program.literal() else {
        scan.veto(format!(
            "cannot tell which program {} runs",
            quoted(&program.text)
        ));
        return Output::Unknown;
    };
    let name = match path.rsplit_once('/') {
        Some((directory, name)) => {
            if !SYSTEM_DIRECTORIES.contains(&directory) {
                scan.unproven(format!("{} is not a system program", quoted(path)));
            }
            name
        }
        None => path,
    };
    scan.nested(|scan| dispatch(scan, Call { name, args, stdin }))
        .unwrap_or(Output::Unknown)
}

fn dispatch(scan: &mut Scan, call: Call) -> Output {
    if tools::only_prints_version(call) {
        return Output::Unknown;
    }
    match call.name {
        "find" | "gfind" => return find::inspect(scan, call),
        "git" => return git::inspect(scan, call),
        "sed" | "gsed" => sed::inspect(scan, call),
        "awk" | "gawk" | "mawk" | "nawk" => awk::inspect(scan, call),
        _ => {
            let known = readers::inspect(scan, call).or_else(|| wrappers::inspect(scan, call));
            if let Some(output) = known.or_else(|| builtins::inspect(scan, call)) {
                return output;
            }
            if !remote::inspect(scan, call) {
                tools::inspect(scan, call);
            }
        }
    }
    Output::Unknown
}
