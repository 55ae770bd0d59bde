//! Seeded properties of the whole mender: a reply is the same however its stream is cut, and a sound
//! one is unchanged.

use fastrand::Rng;

use super::*;
use crate::support::Answer;

const CASES: usize = 40;

/// Text with nothing to mend, much of which looks as if it might have.
const SOUND: [&str; 12] = [
    "Seven. ",
    "語🦀",
    "\n\n",
    " a < b ",
    "\"[1]\\",
    "bash\n",
    "<tool ",
    "`<think>` ",
    "\n{\"name\": \"Ada\"}\n",
    "\n```\n<function=bash>\n```\n",
    "\nFor example:\n<tool_call>{\"name\": \"bash\", \"arguments\": {}}</tool_call>\n",
    "It ends in </think> always. ",
];

const FAULTY: [&str; 4] = [
    LS,
    "\n<function=Bash>\n<parameter=command>\npwd\n</parameter>\n</function>\n</tool_call>",
    "\n[TOOL_CALLS]bash[ARGS]{\"command\": \"id\", \"timeout_seconds\": \"5\"}",
    "\n```json\n{\"name\": \"bash\", \"arguments\": {\"command\": \"files\"}}\n```\n",
];

/// What a model writes: its text, and perhaps a call's name and arguments.
#[derive(Debug)]
struct Written(String, Option<(&'static str, &'static str)>);

impl Written {
    fn sound(rng: &mut Rng) -> Written {
        let call = rng
            .bool()
            .then_some(("bash", r#"{ "command": "echo 1.0" }"#));
        Written(format!("So. {}", text(rng, &SOUND)), call)
    }

    fn faulty(rng: &mut Rng) -> Written {
        let thought = rng.choice(["", "<think>\nA < b.</think>\n\n", "[THINK]Hm[/THINK]"]);
        let text = [text(rng, &SOUND), text(rng, &FAULTY), text(rng, &SOUND)].concat();
        let arguments = r#"{"command": 7, "timeout_seconds": 2.0}"#;
        let call = rng.bool().then_some(("`Bash`", arguments));
        Written(format!("{}So. {text}", thought.unwrap()), call)
    }

    /// Its Chat stream, in deltas of up to `longest` characters.
    fn stream(&self, rng: &mut Rng, longest: usize) -> String {
        let mut deltas = vec![json!({"role": "assistant", "content": ""})];
        let pieces = cut(rng, &self.0, longest).into_iter();
        deltas.extend(pieces.map(|it| json!({"content": it})));
        if let Some((name, arguments)) = self.1 {
            let function = json!({"name": name, "arguments": ""});
            let head = json!({"index": 0, "id": "c", "type": "function", "function": function});
            let rest = cut(rng, arguments, longest).into_iter();
            let rest = rest.map(|it| json!({"index": 0, "function": {"arguments": it}}));
            deltas.extend(
                [head]
                    .into_iter()
                    .chain(rest)
                    .map(|it| json!({"tool_calls": [it]})),
            );
        }
        let event = |delta: &Value, reason: Option<&str>| {
            let choice = json!({"index": 0, "delta": delta, "finish_reason": reason});
            let chunk = json!({"id": "r", "object": "chat.completion.chunk", "created": 1, "model": "m", "choices": [choice]});
            format!("data: {chunk}\n\n")
        };
        let reason = if self.1.is_some() {
            "tool_calls"
        } else {
            "stop"
        };
        let events = String::from_iter(deltas.iter().map(|it| event(it, None)));
        events + &event(&json!({}), Some(reason)) + "data: [DONE]\n\n"
    }

    /// The same in the API of whichever request it answers.
    fn reply(&self) -> Reply {
        let calls = self.1.into_iter();
        calls.fold(Reply::text(&self.0), |it, (name, arguments)| {
            it.and_call(name, arguments)
        })
    }
}

fn text(rng: &mut Rng, pieces: &[&str]) -> String {
    (0..rng.usize(..4))
        .map(|_| pieces[rng.usize(..pieces.len())])
        .collect()
}

fn cut(rng: &mut Rng, text: &str, longest: usize) -> Vec<String> {
    let mut characters = text.chars();
    let piece = || String::from_iter(characters.by_ref().take(rng.usize(1..=longest)));
    std::iter::repeat_with(piece)
        .take_while(|it| !it.is_empty())
        .collect()
}

fn in_packets(rng: &mut Rng, stream: &str) -> Reply {
    Reply::sse(stream.as_bytes().chunks(rng.usize(100..2000)))
}

/// What the client makes of a reply.
fn meaning(answer: &Answer) -> Value {
    let calls = Vec::from_iter(answer.ok().calls.iter().map(|it| (&it.name, it.json())));
    json!([
        answer.reasoning,
        answer.text,
        calls,
        format!("{:?}", answer.finish)
    ])
}

#[tokio::test]
async fn a_mended_reply_is_the_same_however_it_is_cut_and_in_every_api() {
    let ((upstream, gateway), (own, native)) = (start(TRANSLATED).await, start(NATIVE).await);
    let (mut rng, mut calls) = (Rng::with_seed(28), 0);
    for case in 0..CASES {
        let (written, api) = (Written::faulty(&mut rng), Api::ALL[case % 3]);
        upstream.script([written.reply()]);
        let whole = gateway.send(&task(Api::Chat, false)).await;
        assert!(whole.calls.iter().all(|it| it.name == "bash"));
        calls += whole.calls.len();
        for longest in [1, 9, 200] {
            let stream = written.stream(&mut rng, longest);
            upstream.script([in_packets(&mut rng, &stream)]);
            let streamed = gateway.send(&task(api, true)).await;
            assert_eq!(meaning(&streamed), meaning(&whole), "{api:?} {written:?}");
        }
        for streamed in [false, true] {
            own.script([written.reply()]);
            let answer = native.send(&task(api, streamed)).await;
            assert_eq!(meaning(&answer), meaning(&whole), "{api:?} {written:?}");
        }
    }
    assert!(calls > CASES, "{calls}");
}

#[tokio::test]
async fn a_sound_reply_is_unchanged() {
    let (upstream, gateway) = start(NATIVE).await;
    let mut rng = Rng::with_seed(28);
    for case in 0..CASES {
        let written = Written::sound(&mut rng);
        for longest in [1, 9, 200] {
            let stream = written.stream(&mut rng, longest);
            upstream.script([in_packets(&mut rng, &stream)]);
            assert_eq!(gateway.send(&task(Api::Chat, true)).await.body, stream);

            // The usage that the gateway asks for is all that is left out.
            let usage = r#"data: {"choices":[],"usage":{"prompt_tokens":9,"completion_tokens":1}}"#;
            let counted = stream.replace("data: [DONE]", &format!("{usage}\n\ndata: [DONE]"));
            upstream.script([in_packets(&mut rng, &counted)]);
            let unasked = task(Api::Chat, true).with("stream_options", Value::Null);
            assert_eq!(gateway.send(&unasked).await.body, stream);
        }
        for streamed in [false, true] {
            let chat = task(Api::ALL[case % 3], streamed);
            upstream.script([written.reply(), written.reply()]);
            let (direct, relayed) = (upstream.send(&chat).await, gateway.send(&chat).await);
            assert_eq!(meaning(&relayed), meaning(&direct));
        }
    }
}
