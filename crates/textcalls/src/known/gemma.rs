//! Gemma 4: `<|tool_call>call:ls{dir:<|"|>a<|"|>}<tool_call|>`. Keys are bare, and strings raw.

use toolgate_mend::loose_json::quoted;

use crate::{
    head::{Dialect, Head, Miss, require},
    json_call::with_arguments,
    nesting::Nesting,
    opening::{Body, Calls, Opening, Progress},
    piece::Schemas,
};

const QUOTE: &str = "<|\"|>";

pub(super) static DIALECT: Dialect = Dialect {
    openers: &["<|tool_call>"],
    separators: &[],
    closers: &["<tool_call|>"],
    head,
};

fn head(head: &mut Head) -> Result<Opening, Miss> {
    require(head.is_announced)?;
    head.expect_mark("call:")?;
    head.tool_name()?;
    require(head.sees(&["{"])?)?;
    Ok(Opening::Call(Box::<Arguments>::default()))
}

#[derive(Default)]
struct Arguments {
    nesting: Nesting,
    in_string: bool,
}

impl Body for Arguments {
    fn push(&mut self, text: &str, c: char) -> Progress {
        self.in_string ^= text.ends_with(QUOTE);
        if self.in_string {
            return Progress::InValue;
        }
        self.nesting.push(c)
    }

    fn read(&self, name: &str, text: &str, _: &dyn Schemas) -> Calls {
        let mut json = String::with_capacity(text.len());
        for (position, part) in text.split(QUOTE).enumerate() {
            if position % 2 == 1 {
                json.push_str(&quoted(part));
                continue;
            }
            for token in part.split_inclusive(['{', ',', ':']) {
                match token.strip_suffix(':').map(str::trim) {
                    Some(key) if !key.is_empty() && !key.contains('"') => {
                        json.push_str(&quoted(key));
                        json.push(':');
                    }
                    _ => json.push_str(token),
                }
            }
        }
        with_arguments(name, &json)
    }
}
