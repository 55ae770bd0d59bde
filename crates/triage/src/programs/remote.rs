//! Clients of forges, clusters, registries and clouds: which of their subcommands only read.
//!
//! A read is proven only if its subcommand and every option are in a table, every word is spelled
//! out, and it names no server of its own choosing. What shows a secret is found whether or not
//! `remote_reads` is on.

mod clouds;
mod containers;
mod forges;
mod kubernetes;
mod packages;

use super::options::{self, Parsed};
use super::{Call, tools};
use crate::arg::{Arg, ONE, among, quoted};
use crate::scan::Scan;

/// One program's table.
///
/// Subcommands are written as in `pr list|view, status`: commas part them, and `|` parts the
/// choices for one word. Options are written as for [`options`].
struct Client {
    /// A name such as `docker-compose` also stands for `docker compose`.
    names: &'static str,
    /// Options that may stand before a word of the subcommand. A program that does not know an
    /// option there may take the next word for its value, and so run another subcommand.
    leading: &'static str,
    /// Options of every subcommand.
    common: &'static str,
    /// How the URLs that it may be given start.
    urls: &'static str,
    reads: &'static [Read],
    /// Subcommands that print a credential.
    secrets: &'static str,
    /// Subcommands that print settings or an environment, where credentials are often kept.
    dumps: &'static str,
    /// Looks at the values of options, for every subcommand.
    check: Check,
}

/// Subcommands, what their operands may be, and their options.
type Read = (&'static str, Check, &'static str);
type Check = fn(&mut Scan, &Parsed);

/// What a table leaves unsaid.
const PLAIN: Client = Client {
    names: "",
    leading: "",
    common: "",
    urls: "",
    reads: &[],
    secrets: "",
    dumps: "",
    check: anything,
};

const CLIENTS: [&[Client]; 5] = [
    forges::CLIENTS,
    kubernetes::CLIENTS,
    containers::CLIENTS,
    packages::CLIENTS,
    clouds::CLIENTS,
];

fn client(name: &str) -> Option<&'static Client> {
    let mut clients = CLIENTS.into_iter().flatten();
    clients.find(|client| among(client.names, name))
}

/// Returns `false` if the call is left to the rules for other programs.
pub(super) fn inspect(scan: &mut Scan, call: Call) -> bool {
    let Some(client) = client(call.name) else {
        return false;
    };
    if !scan.remote_reads && tools::is_local_read(call) {
        return false;
    }
    if let [only] = call.args
        && among("--version --help -v", &only.text)
    {
        return scan.remote_reads;
    }
    let args: Vec<_> = call.args.iter().map(with_plain_query).collect();
    let Some((client, subcommand, rest)) = find_subcommand(scan, call.name, client, &args) else {
        return false;
    };
    let program = client
        .names
        .split(' ')
        .next()
        .filter(|_| !among(client.names, call.name));
    let name = format!("{} {}", program.unwrap_or(call.name), subcommand.join(" "));
    if lists(client.secrets, &subcommand) {
        scan.secret(&format!("what {} prints", quoted(&name)));
    } else if lists(client.dumps, &subcommand) {
        dumps_settings(scan, &name);
    }
    let mut reads = client.reads.iter();
    let Some((_, check, own)) = reads.find(|(names, ..)| lists(names, &subcommand)) else {
        return false;
    };
    if !scan.remote_reads {
        scan.unproven(format!(
            "{} may use the network, and `triage.remote_reads` is off",
            quoted(&name)
        ));
    }
    let parsed = options::parse(scan, &name, &["strict", own, client.common], &rest);
    check(scan, &parsed);
    (client.check)(scan, &parsed);
    check_words(scan, client, &args);
    tools::search_words(scan, &args);
    scan.remote_reads
}

/// The longest subcommand that a table lists, and the words after it.
fn find_subcommand(
    scan: &mut Scan,
    program: &str,
    mut table: &'static Client,
    args: &[Arg],
) -> Option<(&'static Client, Vec<String>, Vec<Arg>)> {
    let (mut subcommand, mut rest) = (Vec::new(), args.to_vec());
    loop {
        let is_whole = table.subcommands().any(|names| lists(names, &subcommand));
        let goes_on = |word: &Arg| table.begins(&subcommand, &word.text);
        if is_whole && !rest.first().is_some_and(goes_on) {
            return Some((table, subcommand, rest));
        }
        let parsed = options::parse(scan, program, &["ordered strict", table.leading], &rest);
        (table.check)(scan, &parsed);
        let (word, after) = parsed.operands.split_first()?;
        match client(&format!("{program}-{}", word.text)) {
            Some(inner) if subcommand.is_empty() && inner.names != table.names => table = inner,
            _ if goes_on(word) => subcommand.push(word.text.clone()),
            _ => return None,
        }
        rest = after.to_vec();
    }
}

impl Client {
    fn subcommands(&self) -> impl Iterator<Item = &'static str> {
        let reads = self.reads.iter().map(|(names, ..)| *names);
        reads.chain([self.secrets, self.dumps])
    }

    /// Whether some subcommand begins with `words` and then `next`.
    fn begins(&self, words: &[String], next: &str) -> bool {
        let mut listed = self.subcommands().flat_map(|names| names.split(','));
        listed.any(|listed| {
            let mut choices = listed.split_ascii_whitespace();
            let mut words = words.iter().map(String::as_str).chain([next]);
            words.all(|word| choices.next().is_some_and(|choices| offers(choices, word)))
        })
    }
}

fn lists(subcommands: &str, words: &[String]) -> bool {
    subcommands.split(',').any(|listed| {
        let choices = listed.split_ascii_whitespace();
        !words.is_empty()
            && choices.clone().count() == words.len()
            && choices.zip(words).all(|(some, word)| offers(some, word))
    })
}

fn offers(choices: &str, word: &str) -> bool {
    choices.split('|').any(|choice| choice == word)
}

/// The shell takes the `?` of an unquoted `path?key=value` for a wildcard, which matches no file.
fn with_plain_query(arg: &Arg) -> Arg {
    match arg.text.split_once(ONE) {
        Some((path, query)) if path.contains('/') && query.contains('=') => Arg {
            text: format!("{path}?{query}"),
            splits: arg.splits,
        },
        _ => arg.clone(),
    }
}

/// A computed word could be any resource or host, and would carry local data to the server.
fn check_words(scan: &mut Scan, client: &Client, args: &[Arg]) {
    for arg in args {
        let mut urls = client.urls.split_ascii_whitespace();
        let value = match arg.text.split_once('=') {
            Some((option, value)) if option.starts_with("--") => value,
            _ => &arg.text,
        };
        let rest = urls.find_map(|start| value.strip_prefix(start));
        if arg.literal().is_none() {
            scan.unproven(format!("cannot tell what {} becomes", quoted(&arg.text)));
        } else if rest.unwrap_or(&arg.text).contains("://") {
            names_a_server(scan, &arg.text);
        }
    }
}

fn anything(_: &mut Scan, _: &Parsed) {}

/// An operand could be a further subcommand, as in `npm audit fix`.
fn no_operand(scan: &mut Scan, parsed: &Parsed) {
    each_operand(scan, parsed, |_| false);
}

/// Operands that can be neither a path nor an address.
fn bare_names(scan: &mut Scan, parsed: &Parsed) {
    each_operand(scan, parsed, is_bare_name);
}

fn is_bare_name(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphanumeric()) && is_made_of(text, "-_.")
}

/// Whether `text` has only letters, digits and `others`.
fn is_made_of(text: &str, others: &str) -> bool {
    text.chars()
        .all(|c| c.is_ascii_alphanumeric() || others.contains(c))
}

fn each_operand(scan: &mut Scan, parsed: &Parsed, is_harmless: impl Fn(&str) -> bool) {
    each(scan, &parsed.operands, is_harmless);
}

fn each<'a>(
    scan: &mut Scan,
    words: impl IntoIterator<Item = &'a Arg>,
    is_harmless: impl Fn(&str) -> bool,
) {
    if let Some(word) = words.into_iter().find(|word| !is_harmless(&word.text)) {
        scan.unproven(format!(
            "{} is not known to be harmless there",
            quoted(&word.text)
        ));
    }
}

/// Whether one of these switches is given, and none has a value, such as `=false`.
fn is_on(parsed: &Parsed, switches: &'static str) -> bool {
    parsed.has(switches) && parsed.values(switches).next().is_none()
}

fn names_a_server(scan: &mut Scan, word: &str) {
    scan.unproven(format!("{} may name another server", quoted(word)));
}

fn dumps_settings(scan: &mut Scan, what: &str) {
    scan.veto(format!(
        "{} prints settings, which can hold secrets",
        quoted(what)
    ));
}
