//! Lets requests that list the same tools share one listing.

use std::sync::{Arc, OnceLock};

use arc_swap::ArcSwapOption;

use super::Listing;
use crate::{
    pipeline::{Notation, Place, Tools},
    store::Delivery,
};

/// The listings of one compiled catalogue that are likely to be sent again.
#[derive(Default)]
pub struct Listings {
    /// That of all the tools, in each notation.
    whole: [OnceLock<Arc<Listing>>; 3],
    /// The latest of any other kind, which is the same in all of an agent's conversations.
    latest: ArcSwapOption<(Contents, Arc<Listing>)>,
}

/// All that a listing depends on, besides its catalogue.
#[derive(PartialEq, Eq)]
struct Contents {
    notation: Notation,
    delivery: Delivery,
    is_in_opening: Vec<bool>,
    appended: Vec<usize>,
    holds_back: bool,
    sent_last: Vec<String>,
}

impl Tools {
    /// `sent_last` names the tools that were seen to change, which go at the end.
    pub(in crate::pipeline) fn listing(&self, sent_last: &[String]) -> Arc<Listing> {
        let (listings, list) = (&self.compiled.listings, || Arc::new(self.list(sent_last)));
        if self.offer.is_whole && !self.searches() && sent_last.is_empty() {
            return listings.whole[self.notation as usize]
                .get_or_init(list)
                .clone();
        }
        let contents = self.contents(sent_last);
        if let Some((known, listing)) = listings.latest.load().as_deref()
            && *known == contents
        {
            return listing.clone();
        }
        let listing = list();
        listings
            .latest
            .store(Some(Arc::new((contents, listing.clone()))));
        listing
    }

    fn contents(&self, sent_last: &[String]) -> Contents {
        let slots = self.offer.slots.iter();
        Contents {
            notation: self.notation,
            delivery: self.delivery,
            is_in_opening: slots.map(|slot| slot.place == Place::Opening).collect(),
            appended: self.offer.appended.clone(),
            holds_back: self.offer.holds_back(),
            sent_last: sent_last.to_vec(),
        }
    }
}
