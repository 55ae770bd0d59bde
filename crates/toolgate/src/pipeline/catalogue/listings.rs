//! A catalogue as it was written out for the model, kept for the requests that list the same tools.

use std::sync::{Arc, OnceLock};

use arc_swap::ArcSwapOption;
use toolgate_bill::ToolsBlock;
use toolgate_config::ToolFormat;
use toolgate_wire::{Json, ToolLines};

use super::tokens_in_list;
use crate::store::Delivery;

/// How the listed tools are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Notation {
    /// As the API's own definitions.
    Native,
    /// As signatures in the description of `call_tool`.
    Bundled,
    /// As lines of text, for a model that writes its calls as text.
    Text,
}

impl Notation {
    pub fn of(format: ToolFormat) -> Notation {
        match format {
            ToolFormat::Native => Notation::Native,
            ToolFormat::XmlTools | ToolFormat::Prompt => Notation::Text,
        }
    }
}

/// The tools that open the prompt.
pub struct Listing {
    pub form: Form,
    pub tokens: u32,
    /// The part of `tokens` that is our own tools and the directory.
    pub own_tokens: u32,
    block: OnceLock<ToolsBlock>,
}

impl Listing {
    pub fn new(form: Form, tokens: u32, own_tokens: u32) -> Listing {
        Listing {
            form,
            tokens,
            own_tokens,
            block: OnceLock::new(),
        }
    }

    /// As a block of a prompt; `None` if it is the client's own, or nothing.
    pub fn block(&self) -> Option<ToolsBlock> {
        let array = match &self.form {
            Form::Native(tools) => tools.as_ref()?,
            Form::Text(lines) => lines.array(),
            Form::Unchanged => return None,
        };
        Some(
            *self
                .block
                .get_or_init(|| ToolsBlock::new(array, self.tokens)),
        )
    }
}

pub enum Form {
    /// The client's `tools`, as it came.
    Unchanged,
    /// A `tools` array; `None` if it would be empty.
    Native(Option<Json>),
    /// Lines for a text format.
    Text(ToolLines),
}

/// The definition of a tool that the client did not send.
#[derive(Clone)]
pub struct AddedTool {
    pub json: Json,
    pub tokens: u32,
}

impl AddedTool {
    pub fn new(json: Json) -> AddedTool {
        AddedTool {
            tokens: tokens_in_list(&json.text()),
            json,
        }
    }
}

/// All that a listing depends on, besides its catalogue.
#[derive(PartialEq, Eq)]
pub struct Contents {
    pub notation: Notation,
    pub delivery: Delivery,
    pub is_in_opening: Vec<bool>,
    pub appended: Vec<usize>,
    pub in_short: Vec<usize>,
    pub holds_back: bool,
    pub reads_results: bool,
    pub sent_last: Vec<String>,
    pub spelled_out: Option<usize>,
}

/// What was written of one compiled catalogue and is likely to be sent again.
#[derive(Default)]
pub struct Listings {
    /// The listing of all the tools, in each notation.
    whole: [OnceLock<Arc<Listing>>; 3],
    /// The latest of any other kind, which is the same in all of an agent's conversations.
    latest: ArcSwapOption<(Contents, Arc<Listing>)>,
    /// The definitions of our own tools.
    pub own_tools: OnceLock<Vec<AddedTool>>,
}

impl Listings {
    pub fn whole(&self, notation: Notation, write: impl FnOnce() -> Listing) -> Arc<Listing> {
        let kept = &self.whole[notation as usize];
        kept.get_or_init(|| Arc::new(write())).clone()
    }

    pub fn of(&self, contents: Contents, write: impl FnOnce() -> Listing) -> Arc<Listing> {
        if let Some((known, listing)) = self.latest.load().as_deref()
            && *known == contents
        {
            return listing.clone();
        }
        let listing = Arc::new(write());
        let latest = Arc::new((contents, listing.clone()));
        self.latest.store(Some(latest));
        listing
    }
}
