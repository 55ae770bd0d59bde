//! Calls `brush-parser`, but only on text where it stays quick and reads what Bash would read.

use brush_parser::ast::Program;
use brush_parser::{ParserOptions, Token};

pub(crate) const MAX_COMMAND_BYTES: usize = 16 * 1024;
const MAX_TOKENS: usize = 2000;
/// The tokenizer recurses into each of these.
const EXPANSIONS: [&str; 3] = ["$(", "${", "$["];
const MAX_EXPANSIONS: usize = 48;
/// The grammar backtracks, so its time grows exponentially with nesting.
const MAX_NESTING: usize = 6;
const MAX_CASE_NESTING: usize = 2;
const MAX_PREFIXES: usize = 32;
/// The end of each is sought in the rest of its word.
const MAX_BRACKETS: usize = 400;

type Problem = &'static str;

pub(super) fn parse(text: &str) -> Result<Program, Problem> {
    check_text(text)?;
    // The parser unwraps in places, such as on a descriptor number that overflows.
    let parsed = std::panic::catch_unwind(|| {
        let options = ParserOptions {
            enable_extended_globbing: false,
            ..ParserOptions::default()
        };
        let tokens = brush_parser::uncached_tokenize_str(text, &options.tokenizer_options());
        let tokens = tokens.map_err(|_| "a quote, substitution or here-document is not closed")?;
        check_nesting(&tokens)?;
        check_tokens(text, &tokens)?;
        brush_parser::parse_tokens(&tokens, &options).map_err(|_| "it is not valid shell syntax")
    });
    parsed.unwrap_or(Err("the parser failed"))
}

fn check_text(text: &str) -> Result<(), Problem> {
    if text.len() > MAX_COMMAND_BYTES || text.matches('[').count() > MAX_BRACKETS {
        return Err("it is too long");
    }
    if text.contains(|c: char| c.is_control() && c != '\n' && c != '\t') {
        return Err("it holds control characters");
    }
    let text = text.replace("\\\n", "");
    if EXPANSIONS
        .iter()
        .map(|opener| text.matches(opener).count())
        .sum::<usize>()
        > MAX_EXPANSIONS
    {
        return Err("it has too many expansions");
    }
    check_here_documents(&text)
}

/// The tokenizer never ends, and fills memory, if it takes a here-document's delimiter to be empty.
/// It does so for one made of quotes, and for a blank in an expansion. So in text with an
/// expansion, the line after `<<` must be plain.
fn check_here_documents(text: &str) -> Result<(), Problem> {
    let first_expansion = EXPANSIONS
        .iter()
        .filter_map(|opener| text.find(opener))
        .min();
    for (at, _) in text.match_indices("<<") {
        let after = &text[at + 2..];
        if after.starts_with('<') && !after.starts_with("<<") && !text[..at].ends_with(['<', '\\'])
        {
            continue;
        }
        let line = after
            .trim_start_matches(['<', '-', ' ', '\t'])
            .lines()
            .next()
            .unwrap_or_default();
        let (delimiter, rest) = line.split_once(' ').unwrap_or((line, ""));
        let plain =
            plain_delimiter(delimiter).is_some() && !rest.contains(['$', '`', '\'', '"', '\\']);
        let only_quotes = line.len() - line.trim_start_matches(['\'', '"']).len() > 1;
        if only_quotes || first_expansion.is_some_and(|first| first < at || !plain) {
            return Err("it has an unusual here-document");
        }
    }
    Ok(())
}

/// Counts every word that could open a block, and only those that surely close one.
fn check_nesting(tokens: &[Token]) -> Result<(), Problem> {
    let mut closers = Vec::new();
    let mut prefixes = 0;
    let mut previous = "";
    for token in tokens.iter().map(Token::to_str) {
        match token {
            "(" => closers.push(")"),
            "{" => closers.push("}"),
            "if" => closers.push("fi"),
            "case"
                if closers.iter().filter(|closer| **closer == "esac").count()
                    >= MAX_CASE_NESTING =>
            {
                return Err("it is nested too deeply");
            }
            "case" => closers.push("esac"),
            "for" | "while" | "until" => closers.push("done"),
            "!" => prefixes += 1,
            "coproc" => prefixes += MAX_PREFIXES / 2,
            _ if closers.last() == Some(&token)
                && (token == ")" || matches!(previous, ";" | ";;" | "\n" | "&")) =>
            {
                closers.pop();
            }
            _ => {}
        }
        if closers.len() > MAX_NESTING || prefixes > MAX_PREFIXES || tokens.len() > MAX_TOKENS {
            return Err("it is too long or nested too deeply");
        }
        previous = token;
    }
    Ok(())
}

/// Refuses the places where the tokenizer is known to part from Bash.
fn check_tokens(text: &str, tokens: &[Token]) -> Result<(), Problem> {
    let source: Vec<char> = text.chars().collect();
    let squeezed = |text: &str| text.replace("\\\n", "").replace([' ', '\t'], "");
    let mut tokens = tokens.iter();
    while let Some(token) = tokens.next() {
        let span = token.location();
        let next = source.get(span.end.index).copied();
        match token {
            Token::Operator(operator, _) => match (operator.as_str(), next) {
                ("(", Some('(' | '\\')) => {
                    return Err("shell arithmetic can run commands hidden in variables");
                }
                (")", Some('#' | '\\')) => return Err("a `#` after `)` may not start a comment"),
                ("<<" | "<<-", _) => {
                    let (opening, body, _closing) = (tokens.next(), tokens.next(), tokens.next());
                    if plain_document(opening, body).is_none() {
                        return Err("it has an unusual here-document");
                    }
                }
                _ => {}
            },
            Token::Word(word, _) => {
                let written: String = source
                    .get(span.start.index..span.end.index)
                    .unwrap_or_default()
                    .iter()
                    .collect();
                // After a continued line, the span starts a little early.
                if squeezed(&written).trim_start_matches('\n') != squeezed(word) {
                    return Err("a word is ambiguous");
                }
                let before_redirection = matches!(next, Some('<' | '>'));
                if before_redirection
                    && word.len() > 2
                    && word.starts_with('{')
                    && word.ends_with('}')
                {
                    return Err("a redirection sets a variable");
                }
                if before_redirection
                    && word.len() > 4
                    && word.bytes().all(|byte| byte.is_ascii_digit())
                {
                    return Err("a descriptor's number is too large");
                }
            }
        }
    }
    Ok(())
}

/// The body of a here-document, if it surely ends where the tokenizer says.
fn plain_document<'a>(opening: Option<&Token>, body: Option<&'a Token>) -> Option<&'a str> {
    let delimiter = plain_delimiter(opening?.to_str())?;
    let body = body?.to_str();
    // In a substitution, Bash also ends it at a line that only starts with the delimiter.
    let ends_early = body
        .lines()
        .any(|line| line.starts_with(delimiter) && line.contains(')'));
    (!ends_early).then_some(body)
}

fn plain_delimiter(written: &str) -> Option<&str> {
    let unquoted = ['\'', '"']
        .iter()
        .find_map(|quote| written.strip_prefix(*quote)?.strip_suffix(*quote));
    let name = unquoted.or(written.strip_prefix('\\')).unwrap_or(written);
    (!name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_'))
        .then_some(name)
}
