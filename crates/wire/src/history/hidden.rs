//! What the gateway and the model said to each other behind one reply, and how it is put back into the history.
//!
//! The upstream has cached, and may have signed, a prompt that holds these rounds. The client never saw them, so its
//! next request lacks them, and holds their text as part of the reply.

use serde::{Deserialize, Serialize};

use super::{Entry, History, Role, call_list, message, reasoning::NOTHING_SAID};
use crate::{
    Api, Call, Json, Request, Round,
    chat::{content as chat_content, text_format},
    reply::seams::ROUND_SEPARATOR,
};

/// The part of an exchange that the client did not see.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Hidden {
    /// Whole rounds: what the model said, then our answers.
    rounds: Vec<Json>,
    /// Calls of the last round that we answered ourselves, while the client got the others.
    asides: Vec<Aside>,
    /// The places in `rounds` of the messages whose text the client was not given.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    unshown: Vec<usize>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Aside {
    /// Its place among the calls of its round.
    position: usize,
    call: Json,
    result: Json,
}

impl Hidden {
    /// Adds a round in which we answered every call, and an optional remark from the user's side.
    pub fn push_round(
        &mut self,
        api: Api,
        round: &Round,
        answers: &[(&Call, String)],
        remark: Option<&str>,
    ) {
        self.rounds.extend(round.spoken.iter().map(Json::detached));
        if round.is_silent {
            self.fill_silence(api);
        }
        let results: Vec<Json> = answers
            .iter()
            .map(|(call, answer)| call.result(answer))
            .collect();
        if api == Api::Messages && !results.is_empty() {
            self.rounds.push(message("user", Json::array(&results)));
        } else {
            self.rounds.extend(results);
        }
        self.rounds
            .extend(remark.map(|remark| message("user", Json::of(remark))));
    }

    /// Servers refuse a turn of the assistant's that says nothing.
    fn fill_silence(&mut self, api: Api) {
        let words = NOTHING_SAID.get("text").unwrap_or(Json::EMPTY_STRING);
        let is_models = |item: &mut Json| item.get("role").is_some_and(|role| role.is("assistant"));
        let said = self
            .rounds
            .pop_if(is_models)
            .unwrap_or(message("assistant", Json::NULL));
        self.rounds.push(match api {
            Api::Chat => said.with("content", words),
            Api::Responses => message("assistant", words),
            Api::Messages => {
                let blocks = Entry::read(api, said.clone()).parts();
                said.with("content", Json::array(blocks.iter().chain([&NOTHING_SAID])))
            }
        });
    }

    /// Defines an array of tools for the rounds that follow, in the provider's own way.
    pub fn push_tools(&mut self, api: Api, tools: &Json) {
        self.rounds.push(api.tool_addition(tools));
    }

    /// The same without what [`Hidden::push_tools`] added.
    pub fn without_tools(&self) -> Hidden {
        let mut hidden = self.clone();
        hidden.rounds.retain(|item| {
            let role = item.get("role");
            !role.is_some_and(|role| role.is("system") || role.is("developer"))
        });
        hidden
    }

    /// The place at which the next round will start.
    pub fn end(&self) -> usize {
        self.rounds.len()
    }

    /// Notes that the client's reply leaves out what the model said from the place `start` on.
    pub fn mark_unshown(&mut self, start: usize) {
        self.unshown.retain(|place| *place < start);
        self.unshown.extend(start..self.rounds.len());
    }

    /// Keeps only our answers to `calls`, for a provider that has stored everything before them.
    pub fn keep_only_answers(&mut self, answers: &[(&Call, String)]) {
        self.rounds = answers
            .iter()
            .map(|(call, answer)| call.result(answer))
            .collect();
    }

    /// Only the calls of the last round that we answered.
    pub fn asides(&self) -> Hidden {
        Hidden {
            asides: self.asides.clone(),
            ..Hidden::default()
        }
    }

    /// Adds a call of the last round that we answered, at `position` among that round's calls.
    pub fn push_aside(&mut self, position: usize, call: &Call, answer: &str) {
        self.asides.push(Aside {
            position,
            call: call.replayable().detached(),
            result: call.result(answer),
        });
    }

    /// Opens the exchange by saying what the `tool_choice` of `request` demands, for a model that reads only text.
    pub fn push_demand(&mut self, request: &Request) {
        self.rounds.extend(text_format::demand(request));
    }

    /// Whether the model called a tool with one of these names.
    pub fn calls_any(&self, api: Api, names: &[String]) -> bool {
        self.calls(api)
            .iter()
            .any(|call| names.contains(&call.name))
    }

    fn calls(&self, api: Api) -> Vec<Call> {
        let entries = self
            .rounds
            .iter()
            .map(|item| Entry::read(api, item.clone()));
        let in_asides = self
            .asides
            .iter()
            .filter_map(|aside| Call::read(api, &aside.call));
        entries
            .flat_map(|entry| entry.calls.clone())
            .chain(in_asides)
            .collect()
    }

    /// Whether the model made calls, and all to the tool `name`.
    pub fn calls_only(&self, api: Api, name: &str) -> bool {
        let calls = self.calls(api);
        !calls.is_empty() && calls.iter().all(|call| call.name == name)
    }

    /// The same with another answer to each call for which `answer` gives one.
    pub fn with_answers(&self, api: Api, answer: impl Fn(&Call) -> Option<String>) -> Hidden {
        self.with_answers_knowing(api, |call, _| answer(call))
    }

    /// The same, where `answer` also gets the calls of later rounds.
    pub fn with_answers_knowing(
        &self,
        api: Api,
        answer: impl Fn(&Call, &[Call]) -> Option<String>,
    ) -> Hidden {
        let (calls, mut made) = (self.calls(api), 0);
        let answered = |item: &Json| {
            let entry = Entry::read(api, item.clone());
            made += entry.calls.len();
            let (so_far, later) = calls.split_at_checked(made).unwrap_or_default();
            let mut edits = Vec::new();
            for result in entry.results() {
                // Some servers number each round's calls from 0.
                let call = so_far.iter().rfind(|call| call.id == result.call_id);
                let new = call.and_then(|call| answer(call, later));
                edits.extend(result.texts().pop().zip(new.map(|text| Json::of(&text))));
            }
            entry
                .with_values(&edits)
                .map_or(item.clone(), |entry| entry.json.clone())
        };
        let mut hidden = self.clone();
        hidden.rounds = self.rounds.iter().map(answered).collect();
        for aside in &mut hidden.asides {
            let call = Call::read(api, &aside.call);
            if let Some(result) = call.and_then(|call| Some(call.result(&answer(&call, &[])?))) {
                aside.result = result;
            }
        }
        hidden
    }

    /// The same less the model's signed reasoning.
    pub fn without_signed_reasoning(&self, api: Api) -> Hidden {
        let mut hidden = self.clone();
        for item in &mut hidden.rounds {
            if let Some(entry) = Entry::read(api, item.clone()).without_signed_reasoning() {
                *item = entry.json.clone();
            }
        }
        hidden
    }

    /// Whether the client saw everything.
    pub fn is_empty(&self) -> bool {
        self.rounds.is_empty() && self.asides.is_empty()
    }

    /// The memory that it takes, in bytes.
    pub fn size(&self) -> usize {
        let asides = self
            .asides
            .iter()
            .flat_map(|aside| [&aside.call, &aside.result]);
        self.rounds
            .iter()
            .chain(asides)
            .map(|json| json.bytes().len())
            .sum()
    }
}

impl History {
    /// Appends the hidden rounds so far, to continue upstream.
    pub fn append_rounds(&mut self, hidden: &Hidden) {
        self.insert(self.entries.len(), &hidden.rounds);
    }

    /// Opens the input with our answers to calls that the provider's stored response still holds open.
    pub fn prepend_answers(&mut self, hidden: &Hidden) {
        self.insert(0, hidden.asides.iter().map(|aside| &aside.result));
    }

    /// Puts `hidden` back around the reply that starts at entry `at`. Entries before `at` keep their index.
    pub fn restore(&mut self, at: usize, hidden: &Hidden) {
        for (place, item) in hidden.rounds.iter().enumerate() {
            if !hidden.unshown.contains(&place) {
                self.take_back(at, item);
            }
        }
        for aside in &hidden.asides {
            self.restore_aside(at, aside);
        }
        self.insert(at, &hidden.rounds);
    }

    /// Removes from the client's copy of the reply what came from the hidden round `item`.
    fn take_back(&mut self, at: usize, item: &Json) {
        let said = Entry::read(self.api, item.clone());
        let Some(reply) = self
            .entries
            .get(at)
            .filter(|it| it.role == Role::Assistant && said.role == it.role)
        else {
            return;
        };
        match self.api {
            Api::Chat => self.replace(at, without_leading_message(&reply.json, item)),
            Api::Messages => {
                let mut blocks = reply.parts();
                let before = blocks.len();
                for block in said.parts() {
                    // A blank block is left out of what we replay, but the client was given it.
                    while blocks.len() > 1
                        && blocks
                            .first()
                            .and_then(|it| it.string("text"))
                            .is_some_and(|it| it.trim().is_empty())
                    {
                        blocks.remove(0);
                    }
                    if blocks.len() > 1
                        && blocks
                            .first()
                            .is_some_and(|first| says_the_same(first, &block))
                    {
                        blocks.remove(0);
                    }
                }
                if blocks.len() < before {
                    self.replace(at, reply.json.with("content", Json::array(&blocks)));
                }
            }
            Api::Responses => {
                let has_more = self
                    .entries
                    .get(at + 1)
                    .is_some_and(|next| next.role == Role::Assistant);
                if has_more && says_the_same(&reply.json, item) {
                    self.entries.remove(at);
                }
            }
        }
    }

    fn restore_aside(&mut self, at: usize, aside: &Aside) {
        let reply = self
            .entries
            .iter()
            .skip(at)
            .take_while(|entry| entry.role == Role::Assistant);
        let end = at + reply.clone().count();
        let with_calls: Vec<usize> = (at..)
            .zip(reply)
            .filter(|(_, it)| !it.calls.is_empty())
            .map(|(it, _)| it)
            .collect();
        // A client that dropped the calls or their results has left nothing to stand beside.
        let (Some(&last), Some(next)) = (with_calls.last(), self.entries.get(end)) else {
            return;
        };
        if self.api == Api::Messages {
            let blocks: Vec<Json> = [aside.result.clone()]
                .into_iter()
                .chain(next.parts())
                .collect();
            self.replace(end, next.json.with("content", Json::array(&blocks)));
        } else {
            self.insert(end, [&aside.result]);
        }
        let Some((key, entry)) = call_list(self.api).zip(self.entries.get(last)) else {
            return self.insert(
                with_calls.get(aside.position).copied().unwrap_or(last + 1),
                [&aside.call],
            );
        };
        let mut list: Vec<Json> = entry.json.get(key).unwrap_or(Json::NULL).items().collect();
        let following = entry.calls.get(aside.position);
        let place = following
            .and_then(|call| list.iter().position(|item| *item == call.raw))
            .unwrap_or(list.len());
        list.insert(place, aside.call.clone());
        self.replace(last, entry.json.with(key, Json::array(&list)));
    }
}

/// Whether a block or item that a client sent back is the one that the model produced. Clients drop and add members.
fn says_the_same(returned: &Json, said: &Json) -> bool {
    let text = |json: &Json| {
        let [id, signature, data, text, content] =
            json.pick(["id", "signature", "data", "text", "content"]);
        let text = signature
            .or(data)
            .or(text)
            .or(content)
            .map(|it| super::text_of(&it).trim().to_owned());
        (
            id.or_else(|| json.get("tool_use_id")),
            text.filter(|text| !text.is_empty())
                .or_else(|| json.string("encrypted_content")),
        )
    };
    match (text(returned), text(said)) {
        ((Some(returned), _), (Some(said), _)) if returned == said => true,
        ((_, text), (_, said_text)) => (text.is_some() && text == said_text) || returned == said,
    }
}

/// A Chat message less the text and reasoning that it shares, at its start, with `earlier`.
fn without_leading_message(message: &Json, earlier: &Json) -> Json {
    let mut rest = message.edit();
    for (key, said) in earlier
        .edit()
        .members()
        .filter(|(key, _)| key != "role" && key != "tool_calls")
    {
        let Some(whole) = rest.get(&key).cloned() else {
            continue;
        };
        if key == "content" && (said.is_array() || whole.is_array()) {
            rest.set(&key, chat_content::without_leading(&whole, said));
        } else if let Some(said) = said.as_str().filter(|said| !said.trim().is_empty()) {
            let whole = super::text_of(&whole);
            let after = whole
                .strip_prefix(&*said)
                .or_else(|| whole.trim_start().strip_prefix(said.trim()));
            match after.map(|after| after.strip_prefix(ROUND_SEPARATOR).unwrap_or(after)) {
                Some("") if key == "content" && message.get("tool_calls").is_some() => {
                    rest.set(&key, Json::NULL)
                }
                Some(after) => rest.set(&key, Json::of(after)),
                None => {}
            }
        } else if said.is_array() && whole.is_array() {
            let is_earlier = |item: &Json| said.items().any(|it| says_the_same(item, &it));
            rest.set(
                &key,
                Json::array(&whole.items().skip_while(is_earlier).collect::<Vec<_>>()),
            );
        }
    }
    rest.to_json()
}
