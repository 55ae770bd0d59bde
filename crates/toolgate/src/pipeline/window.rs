//! The model's window, and a prompt's size as its server would count it.
//!
//! We count in `o200k_base` tokens. Each reply's usage shows how many the server has for one of
//! those, and the conversation keeps that scale. With a count of our own, a usage that is missing
//! or far too low and a refusal in unknown words can all be seen for what they are.

use std::ops::RangeInclusive;

use toolgate_bill::{Part, Prompt};
use toolgate_config::UpstreamApi;

use super::Plan;
use crate::store::{KnownWindow, Window};

/// Tokenizers and templates differ no more than this.
const SCALES: RangeInclusive<f32> = 0.6..=2.5;

/// In a shorter prompt the template's own text would skew the scale, and no window is smaller.
const LEAST_TOKENS: u32 = 1000;

/// A window matters to a history of this size, and to an agent's opening of twice that.
const LONG_HISTORY: u32 = 2000;

/// A cut leaves an eighth of the window for the reply, within these bounds.
const REPLY_TOKENS: RangeInclusive<u32> = 1024..=8192;

/// The tokens that a cut leaves for the reply.
pub fn reply_room(window: u32) -> u32 {
    (window / 8).clamp(*REPLY_TOKENS.start(), *REPLY_TOKENS.end())
}

/// What a server's count of a prompt shows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Count {
    /// Its tokens for each one of ours.
    Scale(f32),
    /// It has dropped some of the prompt, to fit it into about so many tokens.
    Cut(u32),
    /// It has not counted the prompt, or only what it had not cached.
    Missing,
    Nothing,
}

impl Count {
    fn of(prompt: &Prompt, reported: u64) -> Count {
        let (own, reported) = (prompt.tokens(), u32::try_from(reported).unwrap_or(u32::MAX));
        let scale = reported as f32 / own as f32;
        let new = prompt.tokens_since_last_reply();
        if reported == 0 {
            Count::Missing
        } else if prompt.is_opaque() || own < LEAST_TOKENS || scale > *SCALES.end() {
            Count::Nothing
        } else if SCALES.contains(&scale) {
            Count::Scale(scale)
        } else if reported >= LEAST_TOKENS && !SCALES.contains(&(reported as f32 / new as f32)) {
            Count::Cut(reported)
        } else if prompt.tokens_in(Part::History) >= LONG_HISTORY {
            Count::Missing
        } else {
            Count::Nothing
        }
    }
}

impl Plan {
    /// The smaller of the window that is configured and the one that the server has shown.
    pub fn window(&self) -> Option<Window> {
        let configured = self.group().context_window.map(|tokens| Window {
            tokens,
            is_guess: false,
        });
        let shown = self.client.known_window.and_then(|it| it.window);
        configured
            .into_iter()
            .chain(shown)
            .min_by_key(|it| it.tokens)
    }

    /// Whether a model that has a price gets the request in its own API. Its window is then a
    /// budget, which a request may exceed, and its server is not asked for one.
    pub fn is_hosted(&self) -> bool {
        let api = self.group().provider.as_ref().map(|it| it.api);
        api == Some(UpstreamApi::Native)
            && self.translation().is_none()
            && self.rates.dollars.is_some()
    }

    /// Whether the fit stage runs on it.
    pub fn fits(&self) -> bool {
        self.results.profile().is_some_and(|it| it.fits)
    }

    /// Whether the server has yet to be asked for a window that could matter.
    pub fn lacks_window(&self) -> bool {
        let prompt = &self.client_prompt;
        let is_agent = self
            .tools
            .as_ref()
            .is_some_and(|it| it.compiled.is_of_agent());
        let is_large = || {
            prompt.tokens_in(Part::History) >= LONG_HISTORY
                || (is_agent && prompt.tokens() >= 2 * LONG_HISTORY)
        };
        self.client.known_window.is_none()
            && self.group().context_window.is_none()
            && !self.is_hosted()
            && is_large()
    }

    /// What it shows that the server `reported` so many tokens of `prompt`.
    pub fn count(&self, prompt: &Prompt, reported: u64) -> Count {
        // A count that stops at a round number, below what its last ones led to expect, is the window.
        let is_short = reported < u64::from(self.estimate(prompt)) / 16 * 15;
        let is_capped =
            self.conversation.scale.is_some() && is_short && reported.is_multiple_of(1024);
        match Count::of(prompt, reported) {
            Count::Scale(_) if is_capped => Count::Cut(reported as u32),
            count => count,
        }
    }

    /// The tokens that the server would count in `prompt`.
    pub fn estimate(&self, prompt: &Prompt) -> u32 {
        (prompt.tokens() as f32 * self.conversation.scale.unwrap_or(1.0)) as u32
    }

    /// The most that a prompt should take, and the most that it can.
    pub(super) fn prompt_limits(&self) -> Option<(u32, u32)> {
        let window = self.window()?.tokens;
        let asked = self.request().output_limit().unwrap_or(u64::MAX);
        let less = |reply: u32| window.saturating_sub(asked.min(reply.into()) as u32);
        Some((less(reply_room(window)), less(*REPLY_TOKENS.start())))
    }

    /// The stated window of a server that is not hosted, where the request is ours to fit to it.
    fn firm_window(&self) -> Option<u32> {
        let window = self
            .window()
            .filter(|it| !it.is_guess && !self.is_hosted())?;
        (self.fits() || self.translation().is_some()).then_some(window.tokens)
    }

    /// The window, if `prompt` is over it even now. Some servers would cut that without a word.
    pub fn exceeded_window(&self, prompt: &Prompt) -> Option<u32> {
        let window = self.firm_window().filter(|_| self.fits())?;
        (self.estimate(prompt) > window).then_some(window)
    }

    /// What the window leaves after `prompt`, with a margin for the error of our count.
    pub(super) fn room_for_reply(&self, prompt: &Prompt) -> Option<u32> {
        let (window, size) = (self.firm_window()?, self.estimate(prompt));
        let left = window.checked_sub(size)?;
        let margin = match self.conversation.scale {
            Some(_) => size / 32,
            None => size / 4,
        };
        Some(left - margin.min(left / 2)).filter(|room| *room > 0)
    }

    /// The plan that knows this of the model's window.
    pub fn knowing(&self, window: KnownWindow) -> Plan {
        let mut plan = self.clone();
        plan.client.known_window = Some(window);
        plan
    }

    /// The plan that knows `prompt` to be too long. `counted` and `limit` are what the server's
    /// refusal gives as its tokens and the window's.
    pub fn refused(&self, prompt: &Prompt, counted: Option<u64>, limit: Option<u64>) -> Plan {
        let mut plan = self.clone();
        let own = prompt.tokens() as f32;
        if let Some(scale) = counted
            .map(|it| it as f32 / own)
            .filter(|it| SCALES.contains(it))
        {
            plan.conversation.scale = Some(scale.max(self.conversation.scale.unwrap_or(0.0)));
        }
        let stated = limit.and_then(|it| u32::try_from(it).ok());
        if let Some(tokens) = stated.filter(|it| *it >= LEAST_TOKENS) {
            let is_guess = false;
            plan = plan.knowing(KnownWindow::new(Some(Window { tokens, is_guess })));
        }
        let size = plan.estimate(prompt);
        let has_room = plan.prompt_limits().is_none_or(|(usual, _)| size <= usual);
        // The server's own numbers say that only the room for the reply was too much.
        if !has_room
            || counted
                .zip(limit)
                .is_some_and(|(counted, limit)| counted < limit)
        {
            return plan;
        }
        // By our count it fits, so either that or the window is wrong.
        let stated = plan.window().filter(|it| !it.is_guess);
        match stated.map(|it| it.tokens as f32 / own) {
            Some(scale) if SCALES.contains(&scale) => plan.conversation.scale = Some(scale),
            _ if size >= LEAST_TOKENS => {
                let (tokens, is_guess) = (size, true);
                plan = plan.knowing(KnownWindow::new(Some(Window { tokens, is_guess })));
            }
            _ => {}
        }
        plan
    }

    /// The input tokens to tell the client of, if not those that the server `reported` for `prompt`.
    /// An agent reads them as how full its context is.
    pub fn input_to_show(&self, prompt: &Prompt, reported: u64) -> Option<u64> {
        let size = match self.count(prompt, reported) {
            Count::Missing | Count::Cut(_) => self.estimate(prompt).into(),
            Count::Scale(_) | Count::Nothing => reported,
        };
        let own = prompt.tokens().max(1);
        let kept = self.results.kept_tokens.map_or(own, |kept| kept.min(own));
        Some(size.saturating_mul(kept.into()) / u64::from(own)).filter(|it| *it != reported)
    }
}
