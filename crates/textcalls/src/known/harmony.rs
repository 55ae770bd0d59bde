//! gpt-oss. A reply is a series of Harmony messages: reasoning on the `analysis` channel, text on
//! the others, and calls addressed to a function:
//! `<|channel|>commentary to=functions.ls <|constrain|>json<|message|>{…}<|call|>`.

use crate::{
    head::{Dialect, Head, Miss, require},
    json_call::JsonArguments,
    opening::{Opening, Thought},
};

const END: &str = "<|end|>";
const CHANNEL: &str = "<|channel|>";

pub(super) static DIALECT: Dialect = Dialect {
    openers: &["<|start|>assistant"],
    separators: &[],
    closers: &["<|call|>", END, "<|return|>"],
    head,
};

fn head(head: &mut Head) -> Result<Opening, Miss> {
    for closer in DIALECT.closers {
        if head.repeats_dialect() && head.skip(closer)? {
            return Ok(Opening::Markup);
        }
    }
    // A template may open the first message itself, so that its end is the first mark of the reply.
    if head.skip(END)? {
        require(head.sees(DIALECT.openers)?)?;
        return Ok(Opening::Markup);
    }
    // The prompt ends with the first message's opener, so the reply starts within its header.
    require(head.is_announced || head.place.starts_answer || head.sees(&[CHANNEL])?)?;
    require(head.sees(&[CHANNEL, "to="])?)?;
    head.is_announced = true;

    // The recipient stands before or after the channel, and the content type last.
    let mut channel = "";
    while !head.skip("<|message|>")? {
        if head.skip(CHANNEL)? {
            channel = head.word()?;
        } else if head.skip("to=")? {
            head.tool_name()?;
        } else {
            require(head.skip("<|constrain|>")? || head.skip("json")? || head.skip("code")?)?;
        }
    }
    Ok(match (head.name, channel) {
        (Some(_), _) => Opening::Call(Box::<JsonArguments>::default()),
        (None, "analysis") => Opening::Thought(Thought {
            closer: END,
            stays_in_text: false,
        }),
        (None, _) => Opening::Markup,
    })
}
