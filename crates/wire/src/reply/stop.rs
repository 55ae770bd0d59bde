//! Why a model stopped. Servers answer 200 and give their trouble in words of their own, so only a
//! word that is known for a normal end counts as one.

use lazy_regex::regex_is_match;

use super::round::{Ending, Round};
use crate::{Api, Call, Failure, Json};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) enum Stop {
    Finished,
    /// At this stop sequence, from servers that say.
    Sequence(Json),
    /// The stream was closed in good order, with no reason.
    Unsaid,
    Length,
    FullContext,
    Filtered,
    /// It may not have finished. The text says so to a client.
    Unknown(String),
    /// The upstream gave up. The text says so to a client.
    Broken(String),
    /// The stream stopped without an ending.
    #[default]
    Cut,
}

impl Stop {
    /// Reads a Chat finish reason, a Messages stop reason or a Responses status.
    pub fn of(reason: &str) -> Stop {
        let reason: String = reason.chars().take(64).collect();
        let mut word = reason.to_lowercase();
        word.retain(char::is_alphanumeric);
        if is_normal(&word) {
            Stop::Finished
        } else if regex_is_match!(
            "error|fail|abort|cancel|interrupt|time|insufficient|overload|malformed|unexpected",
            &word
        ) {
            Stop::Broken(format!("the upstream gave up on its reply: {reason}"))
        } else if regex_is_match!("context|window", &word) {
            Stop::FullContext
        } else if regex_is_match!("length|max.*token|tokenlimit|incomplete|truncat", &word) {
            Stop::Length
        } else if regex_is_match!(
            "filter|refus|safety|sensitive|guardrail|prohibited|block|moderat|recitation",
            &word
        ) {
            Stop::Filtered
        } else {
            Stop::Unknown(format!(
                "the upstream stopped for a reason that is not known as a normal end: {reason}"
            ))
        }
    }

    /// For a 200 whose body is not of its API.
    pub fn no_reply() -> Stop {
        Stop::Broken("the upstream's answer holds no reply".to_owned())
    }

    /// Where the upstream's word is missing or unknown, the rest of `round` tells. A reply that ends
    /// in a whole call did not break off, and one that ends in half of one did. Relays add `[DONE]`
    /// to a stream that was cut, but have no usage to add, so an upstream that `was_asked_usage`
    /// and gave neither that nor a reason has not finished.
    pub fn settle(&mut self, round: &Round, was_asked_usage: bool) {
        if !matches!(self, Stop::Unsaid | Stop::Unknown(_)) {
            return;
        }
        let last = round.held.last().or(round.relayed.last());
        let arguments = last.filter(|it| it.broken.is_none()).map(Call::arguments);
        let is_whole = arguments
            .filter(|it| !it.is_empty())
            .map(|it| Json::parse(it).is_ok());
        let unknown = |why: &str| Stop::Unknown(format!("the upstream's reply ended {why}"));
        match (&self, is_whole) {
            (_, Some(true)) => *self = Stop::Finished,
            (Stop::Unsaid, Some(false)) => *self = unknown("within a call"),
            (Stop::Unsaid, None) if was_asked_usage && round.usage.is_none() => {
                *self = unknown("with no finish reason and no usage");
            }
            _ => {}
        }
    }

    pub fn ending(&self) -> Ending {
        match self {
            Stop::Finished | Stop::Sequence(_) | Stop::Unsaid => Ending::Finished,
            Stop::Length | Stop::FullContext | Stop::Filtered | Stop::Unknown(_) => {
                Ending::Truncated
            }
            Stop::Broken(_) => Ending::Failed,
            Stop::Cut => Ending::Cut,
        }
    }

    /// The error that stands for a reason which another API cannot give as its own.
    pub fn as_failure(&self) -> Option<Failure> {
        match self {
            Stop::Unknown(why) | Stop::Broken(why) => Some(Failure::bad_reply(why)),
            Stop::FullContext => Some(Failure::full_context()),
            _ => None,
        }
    }
}

/// Whether `word` is made only of the words that servers use for a normal end.
fn is_normal(word: &str) -> bool {
    regex_is_match!(
        "^(stop(ped|ping)?|end(ed)?|eo[stmg]|finish(ed)?|completed?|done|ok|success|normal|natural\
         |of|turn|text|token|sequence|string|word|found|reached|matched\
         |tool|function|calls?|use|pause|compaction|queued|inprogress)*$",
        word
    )
}

/// The finish or stop reason of a reply whose calls were added or taken away. Any other than a
/// normal end stays.
pub(crate) fn corrected_reason(api: Api, reason: &Json, has_calls: bool) -> Json {
    let (calls, text) = if api == Api::Messages {
        ("tool_use", "end_turn")
    } else {
        ("tool_calls", "stop")
    };
    if reason.is(calls) || reason.is(text) {
        Json::of(if has_calls { calls } else { text })
    } else {
        reason.clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_words_for_a_normal_end_are_one() {
        for (reasons, ending) in [
            (
                "stop STOP eos eos_token eosFound end_turn <|endoftext|> stop_sequence COMPLETE \
                 normal tool_calls function_call tool_use pause_turn in_progress",
                Ending::Finished,
            ),
            (
                "length MAX_TOKENS model_length content_filter SAFETY sensitive incomplete \
                 model_context_window_exceeded repetition forced_stop not_finished 中断",
                Ending::Truncated,
            ),
            (
                "error network_error abort cancelled timed_out insufficient_system_resource \
                 MALFORMED_FUNCTION_CALL failed",
                Ending::Failed,
            ),
        ] {
            for reason in reasons.split_whitespace() {
                assert_eq!(Stop::of(reason).ending(), ending, "{reason}");
            }
        }
    }
}
