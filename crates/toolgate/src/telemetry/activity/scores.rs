//! Tells how far each hidden tool was from being picked.

use serde_json::{Value, json};
use toolgate_select::Limit;

use crate::pipeline::{Offer, Place, Reason};

/// Adds `score` and `excluded_by` to those of `tools`, one for each slot, that ranking passed over.
pub fn explain_hidden(tools: &mut [Value], offer: &Offer) {
    let Some(ranking) = &offer.ranking else {
        return;
    };
    for scored in &ranking.scores {
        let (Some(slot), Some(tool)) = (offer.slots.get(scored.tool), tools.get_mut(scored.tool))
        else {
            continue;
        };
        if slot.place != Place::Hidden || slot.reason != Reason::NotRetrieved {
            continue;
        }
        let (rule, limit) = match ranking.limit {
            _ if !scored.passes => ("threshold", f64::from(ranking.threshold)),
            Limit::Tokens(budget) => ("token_budget", f64::from(budget)),
            Limit::Count(count) => ("top_k", count as f64),
        };
        // A smaller tool, or one that the turn names, can be picked with a lower score than this one.
        let cut_off = ranking.cut_off.filter(|cut_off| scored.score <= *cut_off);
        tool["score"] = scored.score.into();
        tool["excluded_by"] = json!({"rule": rule, "limit": limit, "cut_off": cut_off});
    }
}
