//! A response as a client sees it, both as it came and in no API's terms.

use reqwest::header::HeaderMap;
use serde_json::Value;

use super::{Api, Call, Finish, Usage, header, list, of_type, streams, string, text_of};

#[derive(Clone, Debug, Default)]
pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: String,
    /// The JSON of each event of a stream.
    pub events: Vec<Value>,
    /// The body, or for a stream the whole reply that its events add up to.
    pub json: Value,
    pub id: String,
    pub text: String,
    pub reasoning: String,
    pub calls: Vec<Call>,
    pub finish: Option<Finish>,
    pub usage: Option<Usage>,
    /// The message of an error body or an error event.
    pub error: Option<String>,
    /// Whether the connection broke before the body's end.
    pub cut: bool,
}

/// A response that is still arriving. Dropping it hangs up.
pub struct Live {
    api: Api,
    pub response: reqwest::Response,
    received: Vec<u8>,
}

impl Live {
    pub fn new(api: Api, response: reqwest::Response) -> Self {
        Self {
            api,
            response,
            received: Vec::new(),
        }
    }

    /// Reads until the answer so far meets a condition, and returns it.
    pub async fn until(&mut self, condition: impl Fn(&Answer) -> bool) -> Answer {
        loop {
            let answer = self.answer(false);
            if condition(&answer) {
                return answer;
            }
            match self.response.chunk().await {
                Ok(Some(chunk)) => self.received.extend(chunk),
                end => panic!("the body ended first ({end:?}): {}", answer.body),
            }
        }
    }

    pub async fn until_text(&mut self, text: &str) -> Answer {
        self.until(|answer| answer.text.contains(text)).await
    }

    pub async fn finish(mut self) -> Answer {
        loop {
            match self.response.chunk().await {
                Ok(Some(chunk)) => self.received.extend(chunk),
                Ok(None) => return self.answer(true),
                Err(error) if error.is_timeout() => {
                    panic!("the body never ended: {}", self.answer(false).body)
                }
                Err(_) => {
                    return Answer {
                        cut: true,
                        ..self.answer(false)
                    };
                }
            }
        }
    }

    fn answer(&self, ended: bool) -> Answer {
        let mut answer = Answer {
            status: self.response.status().as_u16(),
            headers: self.response.headers().clone(),
            body: String::from_utf8_lossy(&self.received).into_owned(),
            ..Answer::default()
        };
        if answer
            .header("content-type")
            .is_some_and(|kind| kind.starts_with("text/event-stream"))
        {
            (answer.events, answer.json) = streams::accumulate(self.api, &answer.body, ended)
                .unwrap_or_else(|fault| panic!("malformed stream: {fault}\n{}", answer.body));
        } else {
            answer.json = serde_json::from_str(&answer.body).unwrap_or_default();
        }
        answer.interpret(self.api);
        answer
    }
}

impl Answer {
    /// Reads the response to a request that a test built itself.
    pub async fn read(api: Api, request: reqwest::RequestBuilder) -> Self {
        Live::new(api, request.send().await.expect("response headers"))
            .finish()
            .await
    }

    /// Asserts that the answer is a complete 200 with no error.
    #[track_caller]
    pub fn ok(&self) -> &Self {
        assert!(
            self.status == 200 && self.error.is_none() && !self.cut,
            "status {}: {}",
            self.status,
            self.body
        );
        self
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        header(&self.headers, name)
    }

    pub fn call_names(&self) -> Vec<&str> {
        self.calls.iter().map(|call| call.name.as_str()).collect()
    }

    /// The name and arguments of the only call.
    #[track_caller]
    pub fn call(&self) -> (&str, Value) {
        assert_eq!(self.ok().calls.len(), 1, "{}", self.body);
        (&self.calls[0].name, self.calls[0].json())
    }

    fn interpret(&mut self, api: Api) {
        let json = &self.json;
        let reason = match api {
            Api::Chat => {
                let message = &json["choices"][0]["message"];
                self.text = text_of(&message["content"]);
                self.reasoning = text_of(
                    message
                        .get("reasoning_content")
                        .unwrap_or(&message["reasoning"]),
                );
                self.calls = api.calls(message);
                &json["choices"][0]["finish_reason"]
            }
            Api::Responses => {
                self.text = of_type(&json["output"], "message")
                    .map(|item| text_of(&item["content"]))
                    .collect();
                self.reasoning = of_type(&json["output"], "reasoning")
                    .map(|item| text_of(&item["summary"]))
                    .collect();
                self.calls = list(&json["output"])
                    .iter()
                    .flat_map(|item| api.calls(item))
                    .collect();
                &json["incomplete_details"]["reason"]
            }
            Api::Messages => {
                self.text = text_of(&json["content"]);
                self.reasoning = list(&json["content"])
                    .iter()
                    .map(|block| string(&block["thinking"]))
                    .collect();
                self.calls = api.calls(json);
                &json["stop_reason"]
            }
        };
        let finishes = [
            Finish::Stop,
            Finish::Calls,
            Finish::Length,
            Finish::Filtered,
        ];
        self.finish = match string(&json["status"]) {
            "completed" => Some(if self.calls.is_empty() {
                Finish::Stop
            } else {
                Finish::Calls
            }),
            _ => finishes
                .into_iter()
                .find(|finish| api.finish_name(*finish) == Some(string(reason))),
        };
        self.id = string(&json["id"]).to_owned();
        self.usage = usage(api, &json["usage"]);
        let error = &json["error"];
        self.error = (!error.is_null()).then(|| {
            error["message"]
                .as_str()
                .map_or(error.to_string(), str::to_owned)
        });
    }
}

fn usage(api: Api, usage: &Value) -> Option<Usage> {
    let (input, output, cached) = match api {
        Api::Chat => (
            "prompt_tokens",
            "completion_tokens",
            &usage["prompt_tokens_details"]["cached_tokens"],
        ),
        Api::Responses => (
            "input_tokens",
            "output_tokens",
            &usage["input_tokens_details"]["cached_tokens"],
        ),
        Api::Messages => (
            "input_tokens",
            "output_tokens",
            &usage["cache_read_input_tokens"],
        ),
    };
    let cached = cached.as_u64().unwrap_or(0);
    let apart = if api == Api::Messages {
        cached + usage["cache_creation_input_tokens"].as_u64().unwrap_or(0)
    } else {
        0
    };
    Some(Usage {
        input: usage[input].as_u64()? + apart,
        output: usage[output].as_u64()?,
        cached,
    })
}
