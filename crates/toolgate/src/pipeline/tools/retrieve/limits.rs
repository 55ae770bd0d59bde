//! How much a turn may pick.

use toolgate_config::{Level, Retrieve};
use toolgate_select::{Limit, later_budget, short_budget, whole_budget};

use crate::pipeline::{Compiled, own_tools::tokens_to_hide};

pub(super) fn limit(
    compiled: &Compiled,
    settings: &Retrieve,
    is_first: bool,
    may_be_short: bool,
) -> Limit {
    if let Some(count) = settings.top_k {
        return Limit::Count(count);
    }
    if let Some(budget) = settings.token_budget {
        // A lean opening's budget is one of native tokens, and a signature takes about half.
        let is_halved = compiled.profile.is_lean && is_first && may_be_short;
        return Limit::Tokens(if is_halved { budget / 2 } else { budget });
    }
    let (tokens, tools) = (compiled.catalogue.tokens, compiled.order.len() as u32);
    let default = if may_be_short {
        short_budget(tokens, tools, tokens_to_hide(compiled))
    } else {
        whole_budget(tokens)
    };
    let default = if is_first {
        default
    } else {
        later_budget(default)
    };
    let default = if compiled.profile.level == Level::Max {
        default / 3 * 2
    } else {
        default
    };
    Limit::Tokens(default)
}
