//! What the rounds before the last add to its ending.

use serde_json::json;

use super::heard::Heard;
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

/// The rounds before the one that is being read.
pub(crate) struct Earlier {
    api: Api,
    shows_sum: bool,
    rounds: u32,
    usage: Usage,
    /// The same, with every count that the upstream gave.
    counts: Json,
    container: Option<Json>,
    /// Set if the client may be shown another count of the input than the upstream's.
    pub may_correct_input: bool,
    pub corrected_input: Option<u64>,
    /// What their readers kept.
    pub retained: usize,
}

impl Earlier {
    pub fn new(api: Api, shows_sum: bool) -> Earlier {
        Earlier {
            api,
            shows_sum,
            rounds: 0,
            usage: Usage::default(),
            counts: Json::NULL,
            container: None,
            may_correct_input: false,
            corrected_input: None,
            retained: 0,
        }
    }

    pub fn has_rounds(&self) -> bool {
        self.rounds > 0
    }

    /// Whether the reply may end with another usage than its last round's.
    pub fn may_change_usage(&self) -> bool {
        self.has_rounds() || self.may_correct_input
    }

    pub fn add(&mut self, round: &Heard, retained: usize) {
        if let Some(usage) = &round.usage {
            self.usage = self.usage.plus(Usage::read(self.api, usage));
            self.counts = sum(&self.counts, usage, 0);
        }
        self.container = round.container.clone().or(self.container.take());
        self.retained += retained;
        self.rounds += 1;
    }

    /// The usage that the client should see after the `last` round's, and the billed totals if
    /// they differ. Agents read input tokens as how full the context is, so by default those stay
    /// the last round's, while output is summed.
    pub fn usage(&self, last: Option<&Json>) -> (Usage, Option<Json>) {
        let own = last.map_or_else(Usage::default, |it| Usage::read(self.api, it));
        let billed = self.usage.plus(own);
        let mut shown = Usage {
            output: billed.output,
            reasoning: billed.reasoning,
            ..if self.shows_sum { billed } else { own }
        };
        if let Some(input) = self.corrected_input.filter(|_| !self.shows_sum) {
            shown.input = input;
            shown.cached = shown.cached.min(input);
            shown.written = shown.written.min(input - shown.cached);
        }
        let totals = || {
            Json::of(&json!({
                "rounds": self.rounds + 1,
                "billed_input_tokens": billed.input,
                "billed_cached_tokens": billed.cached,
                "billed_output_tokens": billed.output,
            }))
        };
        let differs = self.has_rounds() || (shown.input != own.input && own.input > 0);
        (shown, differs.then(totals))
    }

    /// `holder` with that usage in place of its own, among the other members that it has.
    pub fn with_usage(&self, holder: &Json) -> Json {
        let last = holder.get("usage");
        let ((shown, Some(totals)), Some(last)) = (self.usage(last.as_ref()), last) else {
            return holder.clone();
        };
        if self.shows_sum {
            return holder.with(
                "usage",
                sum(&self.counts, &last, 0).with("toolgate", totals),
            );
        }
        let [input, output, input_details, output_details] = keys(self.api);
        let mut usage = last.edit();
        if self.corrected_input.is_some() {
            usage.set(input, Json::of(&shown.input));
            if let Some(details) = usage.get(input_details).filter(|it| it.is_object()) {
                let details = details.with("cached_tokens", Json::of(&shown.cached));
                usage.set(input_details, details);
            }
        }
        usage.set(output, Json::of(&shown.output));
        if usage.get("total_tokens").is_some() {
            let total = shown.input.saturating_add(shown.output);
            usage.set("total_tokens", Json::of(&total));
        }
        if let Some(details) = usage.get(output_details).filter(|_| shown.reasoning > 0) {
            let details = details.with("reasoning_tokens", Json::of(&shown.reasoning));
            usage.set(output_details, details);
        }
        usage.set("toolgate", totals);
        holder.with("usage", usage.to_json())
    }

    /// `holder` with the latest Messages container, unless it names one itself.
    pub fn with_container(&self, holder: Json, last: &Heard) -> Json {
        match last.container.as_ref().or(self.container.as_ref()) {
            Some(container) if holder.get("container").is_none() => {
                holder.with("container", container.clone())
            }
            _ => holder,
        }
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
