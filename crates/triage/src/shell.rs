//! Walks a parsed command line. Every construct is either understood here or vetoed.

mod syntax;
mod word;

use brush_parser::ast::{
    self, AndOr, BinaryPredicate, Command, CommandPrefixOrSuffixItem as Item, CompoundCommand,
    CompoundList, ExtendedTestExpr as Test, IoFileRedirectKind as Kind,
    IoFileRedirectTarget as Target, IoRedirect, UnaryPredicate,
};

pub(super) use syntax::MAX_COMMAND_BYTES;

use super::arg::{Arg, Output, is_sink, quoted};
use super::programs;
use super::scan::{Access, Finding, Scan};

/// Says what the parser can tell of a command.
pub(super) fn inspect(mut scan: Scan, command: &str) -> Finding {
    if command.trim().is_empty() {
        scan.veto("the command is empty");
    }
    script(&mut scan, command, true);
    scan.finish()
}

/// Inspects shell text. In the `outermost` text, a leading assignment is certain to hold for all
/// that follows.
pub(super) fn script(scan: &mut Scan, text: &str, outermost: bool) -> Output {
    if !scan.spend(text) {
        return Output::Unknown;
    }
    match syntax::parse(text) {
        Err(problem) => {
            scan.veto(format!("cannot parse it: {problem}"));
            Output::Unknown
        }
        Ok(program) => only(
            program
                .complete_commands
                .iter()
                .map(|line| list(scan, line, Output::Unknown, outermost)),
        ),
    }
}

/// Runs through all the outputs. That of a single command is known; several together are not.
fn only(outputs: impl Iterator<Item = Output>) -> Output {
    outputs
        .reduce(|_, _| Output::Unknown)
        .unwrap_or(Output::Unknown)
}

fn list(scan: &mut Scan, list: &CompoundList, stdin: Output, outermost: bool) -> Output {
    let inspect_all = |scan: &mut Scan| {
        only(
            list.0
                .iter()
                .map(|item| chain(scan, item, stdin, outermost)),
        )
    };
    scan.nested(inspect_all).unwrap_or(Output::Unknown)
}

/// Pipelines joined by `&&` and `||`.
fn chain(scan: &mut Scan, item: &ast::CompoundListItem, stdin: Output, outermost: bool) -> Output {
    let ast::CompoundListItem(chain, separator) = item;
    let certain = outermost && matches!(separator, ast::SeparatorOperator::Sequence);
    let mut output = pipeline(scan, &chain.first, stdin, certain);
    for AndOr::And(next) | AndOr::Or(next) in &chain.additional {
        pipeline(scan, next, stdin, false);
        output = Output::Unknown;
    }
    output
}

fn pipeline(scan: &mut Scan, pipeline: &ast::Pipeline, stdin: Output, certain: bool) -> Output {
    let certain = certain && pipeline.seq.len() == 1;
    let mut piped = stdin;
    for command in &pipeline.seq {
        piped = match command {
            Command::Simple(command) => simple(scan, command, piped, certain),
            Command::Compound(command, redirects) => {
                let stdin = redirect_all(scan, redirects.as_ref(), piped);
                compound(scan, command, stdin);
                Output::Unknown
            }
            Command::ExtendedTest(command, redirects) => {
                redirect_all(scan, redirects.as_ref(), piped);
                test(scan, &command.expr);
                Output::Unknown
            }
            Command::Function(_) => {
                scan.veto("it defines a function, which can stand in for any program");
                Output::Unknown
            }
        };
    }
    piped
}

fn compound(scan: &mut Scan, command: &CompoundCommand, stdin: Output) {
    let mut bodies = Vec::new();
    match command {
        CompoundCommand::BraceGroup(group) => bodies.push(&group.list),
        CompoundCommand::Subshell(subshell) => bodies.push(&subshell.list),
        CompoundCommand::WhileClause(clause) | CompoundCommand::UntilClause(clause) => {
            bodies.extend([&clause.0, &clause.1.list]);
        }
        CompoundCommand::IfClause(clause) => {
            bodies.extend([&clause.condition, &clause.then]);
            for other in clause.elses.iter().flatten() {
                bodies.extend(&other.condition);
                bodies.push(&other.body);
            }
        }
        CompoundCommand::CaseClause(clause) => {
            for case in &clause.cases {
                for pattern in &case.patterns {
                    word::expand(scan, &pattern.value);
                }
                bodies.extend(&case.cmd);
            }
            word::expand(scan, &clause.value.value);
        }
        CompoundCommand::ForClause(clause) => for_loop(scan, clause, stdin),
        CompoundCommand::Arithmetic(_) | CompoundCommand::ArithmeticForClause(_) => {
            scan.veto("shell arithmetic can run commands hidden in variables");
        }
        CompoundCommand::Coprocess(_) => scan.veto("it starts a coprocess"),
    }
    for body in bodies {
        list(scan, body, stdin, false);
    }
}

/// Inspects the body once for each value.
fn for_loop(scan: &mut Scan, clause: &ast::ForClauseCommand, stdin: Output) {
    let name = &clause.variable_name;
    let mut values = Vec::new();
    for word in clause.values.iter().flatten() {
        values.extend(word::expand(scan, &word.value));
    }
    if values.is_empty() {
        values.push(Arg::new(Output::Unknown.mark()));
    }
    for mut value in values {
        if std::mem::take(&mut value.splits) {
            value.text.insert(0, Output::Vetted.mark());
        }
        let outside = scan.variables.len();
        programs::assign(scan, name, value, true);
        list(scan, &clause.body.list, stdin, false);
        scan.variables.truncate(outside);
    }
}

fn test(scan: &mut Scan, expression: &Test) {
    let mut pending = vec![expression];
    while let Some(expression) = pending.pop() {
        match expression {
            Test::And(left, right) | Test::Or(left, right) => pending.extend([&**left, &**right]),
            Test::Not(inner) | Test::Parenthesized(inner) => pending.push(inner),
            Test::UnaryTest(predicate, operand) => {
                word::expand(scan, &operand.value);
                if matches!(
                    predicate,
                    UnaryPredicate::ShellVariableIsSetAndAssigned
                        | UnaryPredicate::ShellVariableIsSetAndNameRef
                ) {
                    scan.veto("`[[ -v ]]` can run commands hidden in a subscript");
                }
            }
            Test::BinaryTest(predicate, left, right) => {
                let operands = [
                    word::expand(scan, &left.value),
                    word::expand(scan, &right.value),
                ]
                .concat();
                let textual = matches!(
                    predicate,
                    BinaryPredicate::StringExactlyMatchesPattern
                        | BinaryPredicate::StringDoesNotExactlyMatchPattern
                        | BinaryPredicate::StringExactlyMatchesString
                        | BinaryPredicate::StringDoesNotExactlyMatchString
                        | BinaryPredicate::StringMatchesRegex
                        | BinaryPredicate::StringContainsSubstring
                        | BinaryPredicate::LeftFileIsNewerOrExistsWhenRightDoesNot
                        | BinaryPredicate::LeftFileIsOlderOrDoesNotExistWhenRightDoes
                );
                if !textual
                    && !operands
                        .iter()
                        .all(|operand| operand.text.parse::<i64>().is_ok())
                {
                    scan.veto("a comparison in `[[ ]]` can run commands hidden in its operands");
                }
            }
        }
    }
}

fn simple(
    scan: &mut Scan,
    command: &ast::SimpleCommand,
    mut stdin: Output,
    mut certain: bool,
) -> Output {
    let mut args = Vec::new();
    let mut assignments = Vec::new();
    let mut after_both = false;
    let name = command.word_or_name.clone().map(Item::Word);
    let prefix = command.prefix.iter().flat_map(|prefix| &prefix.0);
    for item in prefix
        .chain(&name)
        .chain(command.suffix.iter().flat_map(|suffix| &suffix.0))
    {
        match item {
            Item::IoRedirect(io) => {
                // A redirection that fails can stop the assignment.
                certain = false;
                after_both |= matches!(io, IoRedirect::OutputAndError(..));
                stdin = redirect(scan, io, stdin);
            }
            Item::AssignmentWord(_, word) if args.is_empty() => assignments.push(&word.value),
            Item::Word(_) | Item::AssignmentWord(..) if after_both => {
                scan.veto("words after `&>` are a command of their own in `sh`");
            }
            Item::Word(word) | Item::AssignmentWord(_, word) => {
                args.extend(word::expand(scan, &word.value))
            }
            Item::ProcessSubstitution(_, subshell) => {
                list(scan, &subshell.list, Output::Unknown, false);
                args.push(Arg::new("/dev/fd/63"));
            }
        }
    }
    for assignment in assignments {
        let (name, value) = assignment.split_once('=').unwrap_or((assignment, ""));
        let value = word::expand_value(scan, value);
        if args.is_empty() {
            programs::assign(scan, name, value, certain);
        } else {
            programs::export(scan, name, value);
        }
    }
    programs::run(scan, &args, stdin)
}

fn redirect_all(scan: &mut Scan, redirects: Option<&ast::RedirectList>, stdin: Output) -> Output {
    redirects
        .iter()
        .flat_map(|list| &list.0)
        .fold(stdin, |stdin, io| redirect(scan, io, stdin))
}

/// Returns what standard input holds afterwards.
fn redirect(scan: &mut Scan, io: &IoRedirect, stdin: Output) -> Output {
    match io {
        IoRedirect::HereDocument(_, document) if document.requires_expansion => {
            word::expand_document(scan, &document.doc.value)
        }
        IoRedirect::HereDocument(..) | IoRedirect::File(_, _, Target::Fd(_)) => {}
        IoRedirect::HereString(_, text) => {
            let text = word::expand_value(scan, &text.value);
            scan.mention(&text.text);
        }
        IoRedirect::File(_, _, Target::ProcessSubstitution(_, subshell)) => {
            list(scan, &subshell.list, Output::Unknown, false);
        }
        IoRedirect::File(
            _,
            Kind::Read | Kind::DuplicateInput,
            Target::Filename(path) | Target::Duplicate(path),
        ) => {
            for path in word::expand(scan, &path.value) {
                scan.read(&path.text, Access::Print);
            }
        }
        IoRedirect::File(None | Some(1..), _, Target::Duplicate(to))
            if to.value == "-" || to.value.parse::<u8>().is_ok() =>
        {
            return stdin;
        }
        IoRedirect::File(_, _, Target::Filename(path) | Target::Duplicate(path))
        | IoRedirect::OutputAndError(path, _) => {
            let paths = word::expand(scan, &path.value);
            if !matches!(paths.as_slice(), [path] if path.literal().is_some_and(is_sink)) {
                scan.veto(format!("it writes to {}", quoted(&path.value)));
            }
            return stdin;
        }
    }
    Output::Unknown
}
