//! How the usage of several rounds is shown as one.

use serde_json::json;

use crate::{Api, Json, Usage, usage::keys};

/// Deeper and wider than any provider's `usage`.
const MAX_DEPTH: usize = 4;
const MAX_MEMBERS: usize = 64;

/// Two `usage` objects added up, count by count. What is no count or cost is the later one's.
fn sum(earlier: &Json, later: &Json, depth: usize) -> Json {
    let mut total = later.edit();
    for (key, before) in earlier.edit().members().take(MAX_MEMBERS) {
        let Some(now) = total.get(&key) else {
            total.set(&key, before.clone());
            continue;
        };
        let amount = |json: &Json| {
            json.text()
                .parse::<f64>()
                .ok()
                .filter(|_| key.contains("cost"))
        };
        let value = if let Some((before, now)) = before.as_u64().zip(now.as_u64()) {
            Json::of(&before.saturating_add(now))
        } else if let Some((before, now)) = amount(before).zip(amount(now)) {
            Json::of(&(before + now))
        } else if before.is_array() && now.is_array() {
            Json::array(&before.items().chain(now.items()).collect::<Vec<_>>())
        } else if before.is_object() && now.is_object() && depth < MAX_DEPTH {
            sum(before, now, depth + 1)
        } else {
            continue;
        };
        total.set(&key, value);
    }
    total.to_json()
}

/// The usage of the rounds before the last.
pub(super) struct Ledger {
    api: Api,
    earlier: Usage,
    /// The same, with every count that the upstream gave.
    earlier_written: Json,
    rounds: u32,
    shows_sum: bool,
}

impl Ledger {
    pub(super) fn new(api: Api, shows_sum: bool) -> Ledger {
        Ledger {
            api,
            earlier: Usage::default(),
            earlier_written: Json::NULL,
            rounds: 0,
            shows_sum,
        }
    }

    pub(super) fn api(&self) -> Api {
        self.api
    }

    pub(super) fn earlier_rounds(&self) -> u32 {
        self.rounds
    }

    pub(super) fn add(&mut self, usage: Option<&Json>) {
        if let Some(usage) = usage {
            self.earlier = self.earlier.plus(Usage::read(self.api, usage));
            self.earlier_written = sum(&self.earlier_written, usage, 0);
        }
        self.rounds += 1;
    }

    /// `holder` with the `usage` that the client should see. Agents read input tokens as how full the context is, so
    /// by default those stay the last round's; output is summed; the billed totals go beside them.
    pub(super) fn settle(&self, holder: &Json) -> Json {
        let Some(last) = holder.get("usage").filter(|_| self.rounds > 0) else {
            return holder.clone();
        };
        let [_, output, _, output_details] = keys(self.api);
        let own = Usage::read(self.api, &last);
        let billed = self.earlier.plus(own);
        let mut usage = last.edit();
        usage.set(output, Json::of(&billed.output));
        if usage.get("total_tokens").is_some() {
            usage.set(
                "total_tokens",
                Json::of(&own.input.saturating_add(billed.output)),
            );
        }
        if let Some(details) = usage
            .get(output_details)
            .filter(|_| billed.reasoning > 0)
            .cloned()
        {
            usage.set(
                output_details,
                details.with("reasoning_tokens", Json::of(&billed.reasoning)),
            );
        }
        if self.shows_sum {
            usage = sum(&self.earlier_written, &last, 0).edit();
        }
        let totals = json!({
            "rounds": self.rounds + 1,
            "billed_input_tokens": billed.input,
            "billed_cached_tokens": billed.cached,
            "billed_output_tokens": billed.output,
        });
        usage.set("toolgate", Json::of(&totals));
        holder.with("usage", usage.to_json())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_and_costs_are_summed_and_other_members_are_not() {
        let earlier = r#"{"n":1,"in":{"a":2,"b":3},"cost":0.5,"rate":1.5,"steps":[1],"tier":"x"}"#;
        let later = r#"{"n":10,"in":{"a":20},"cost":1,"rate":2.5,"steps":[2],"tier":"y"}"#;
        assert_eq!(
            sum(&Json::literal(earlier), &Json::literal(later), 0).text(),
            r#"{"n":11,"in":{"a":22,"b":3},"cost":1.5,"rate":2.5,"steps":[1,2],"tier":"y"}"#
        );
    }
}
