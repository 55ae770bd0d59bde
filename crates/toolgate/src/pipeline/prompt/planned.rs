//! The prompts of a plan: the client's own, and the one that is sent.

use std::{
    cell::RefCell,
    sync::{Arc, Weak},
    thread::LocalKey,
};

use bytes::Bytes;
use toolgate_config::ToolFormat;
use toolgate_wire::{Json, ToolChoice};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{KnownTools, Prompt, sent::Original};
use crate::{
    pipeline::{
        Catalogue, Plan,
        catalogue::{Form, Listing},
    },
    store::{Delivery, short_hash},
};

type Last<T> = RefCell<Option<(Weak<T>, KnownTools)>>;

thread_local! {
    // Hashing a large catalogue would take a twentieth of a warm request's time.
    static LAST_CATALOGUE: Last<Catalogue> = const { RefCell::new(None) };
    static LAST_LISTING: Last<Listing> = const { RefCell::new(None) };
}

fn remembered<T>(
    last: &'static LocalKey<Last<T>>,
    tools: &Arc<T>,
    read: impl FnOnce() -> KnownTools,
) -> KnownTools {
    last.with_borrow_mut(|last| match last {
        Some((same, known)) if same.as_ptr() == Arc::as_ptr(tools) => *known,
        _ => last.insert((Arc::downgrade(tools), read())).1,
    })
}

impl Plan {
    pub fn client_prompt(&self) -> Prompt {
        let known = self.own_tools().map(|(_, known)| known);
        Prompt::read(self.request(), &self.client.history, known)
    }

    /// The prompt of a `body` that this plan made, where `client` is the client's own.
    pub fn prompt_of(&self, body: &Bytes, client: &Prompt) -> Prompt {
        let original = Original {
            request: self.request(),
            history: &self.client.history,
            prompt: client,
            tools: self.listed_tools().or_else(|| self.own_tools()),
            xml_tools: self.xml_tools(),
        };
        original.prompt_of(body).unwrap_or_else(|| client.clone())
    }

    /// Stands for the provider and the key that pays, whose requests share a prompt cache.
    pub fn account(&self) -> u64 {
        let Some(provider) = &self.group().provider else {
            return 0;
        };
        let key = match provider.api_key {
            Some(_) => 0,
            None => short_hash(&self.caller().0),
        };
        xxh3_64_with_seed(provider.name.as_bytes(), key)
    }

    /// The client's `tools`, if that is the catalogue.
    fn own_tools(&self) -> Option<(&Json, KnownTools)> {
        let (own, catalogue) = (self.request().tools()?, self.tools.as_ref()?.catalogue());
        let read = || KnownTools::new(&catalogue.raw, catalogue.tokens);
        let is_catalogue = own.bytes().len() == catalogue.raw.bytes().len();
        is_catalogue.then(|| (own, remembered(&LAST_CATALOGUE, catalogue, read)))
    }

    fn xml_tools(&self) -> Option<(&Json, KnownTools)> {
        let listing = self.listing.as_ref()?;
        let Form::Text(lines) = &listing.form else {
            return None;
        };
        let is_sent = self.group().tool_format == ToolFormat::XmlTools
            && self.request().tool_choice() != ToolChoice::None;
        let read = || KnownTools::new(lines.array(), listing.tokens);
        is_sent.then(|| (lines.array(), remembered(&LAST_LISTING, listing, read)))
    }

    /// The array that takes the catalogue's place, if one does.
    fn listed_tools(&self) -> Option<(&Json, KnownTools)> {
        let listing = self.listing.as_ref()?;
        // The count of a listing leaves out some deferred tools and not others.
        let is_counted = self.tools.as_ref()?.delivery != Delivery::Deferred;
        let Form::Native(Some(listed)) = &listing.form else {
            return None;
        };
        let read = || KnownTools::new(listed, listing.tokens);
        is_counted.then(|| (listed, remembered(&LAST_LISTING, listing, read)))
    }
}
