//! A provider on loopback that records requests, enforces the providers' rules and answers from a
//! script.

use std::collections::VecDeque;
use std::io;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use axum::body::Body;
use axum::extract::{Request, State};
use axum::response::Response;
use axum::serve::ListenerExt;
use serde_json::json;
use tokio::net::{TcpListener, TcpSocket};
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use super::render::Rendering;
use super::reply::{Part, Step};
use serde_json::Value;

use super::{Answer, Conversation, Reply, Seen, client, rules, within};

/// Shared by all upstreams, so that no two replies in a test have the same id.
static SERIAL: AtomicU64 = AtomicU64::new(1);

pub struct Upstream {
    origin: String,
    shared: Arc<Shared>,
    _server: AbortOnDropHandle<io::Result<()>>,
}

#[derive(Default)]
struct Shared {
    script: Mutex<Script>,
    seen: watch::Sender<Vec<Seen>>,
    hang_ups: watch::Sender<usize>,
}

#[derive(Default)]
struct Script {
    replies: VecDeque<Reply>,
    otherwise: Option<Reply>,
    lenient: bool,
    models: Option<Value>,
    window_questions: usize,
    stored: rules::Stored,
}

impl Upstream {
    /// The text of the reply that is given when the script has run out.
    pub const DEFAULT_TEXT: &str = "All done.";

    pub async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let origin = format!("http://{}", listener.local_addr().unwrap());
        let shared = Arc::new(Shared::default());
        let app = axum::Router::new()
            .fallback(serve)
            .with_state(Arc::clone(&shared));
        let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
        Self {
            origin,
            shared,
            _server: AbortOnDropHandle::new(tokio::spawn(axum::serve(listener, app).into_future())),
        }
    }

    /// Switches the provider rules off.
    pub fn lenient(self) -> Self {
        self.shared.script.lock().unwrap().lenient = true;
        self
    }

    /// `http://127.0.0.1:PORT`
    pub fn origin(&self) -> &str {
        &self.origin
    }

    /// The base URL, which ends in `/v1`.
    pub fn url(&self) -> String {
        format!("{}/v1", self.origin)
    }

    /// Adds replies to the script. A request that breaks a rule uses none up.
    pub fn script(&self, replies: impl IntoIterator<Item = Reply>) {
        self.shared.script.lock().unwrap().replies.extend(replies);
    }

    /// Sets the reply for when the script has run out.
    pub fn otherwise(&self, reply: Reply) {
        self.shared.script.lock().unwrap().otherwise = Some(reply);
    }

    /// Sets the answer to the gateway's own questions about a window, which are outside the script.
    pub fn list_models(&self, list: Value) {
        self.shared.script.lock().unwrap().models = Some(list);
    }

    pub fn window_questions(&self) -> usize {
        self.shared.script.lock().unwrap().window_questions
    }

    pub fn requests(&self) -> Vec<Seen> {
        self.shared.seen.borrow().clone()
    }

    #[track_caller]
    pub fn last(&self) -> Seen {
        self.requests().pop().expect("a request to the upstream")
    }

    pub async fn wait_for_requests(&self, count: usize) -> Vec<Seen> {
        let mut seen = self.shared.seen.subscribe();
        within(
            "requests to the upstream",
            seen.wait_for(|seen| seen.len() >= count),
        )
        .await
        .unwrap()
        .clone()
    }

    /// Waits until a peer has left before the end of its reply. Each such event ends one wait.
    pub async fn wait_for_hang_up(&self) {
        let mut hang_ups = self.shared.hang_ups.subscribe();
        drop(within("a hang-up", hang_ups.wait_for(|count| *count > 0)).await);
        self.shared.hang_ups.send_modify(|count| *count -= 1);
    }

    /// Sends a conversation straight here, with no gateway between.
    pub async fn send(&self, conversation: &Conversation) -> Answer {
        conversation
            .open(&client(), &self.origin)
            .await
            .finish()
            .await
    }
}

/// A loopback port that refuses connections, and that nothing else can take while this lives.
pub struct ClosedPort(TcpSocket);

impl ClosedPort {
    pub fn reserve() -> Self {
        let socket = TcpSocket::new_v4().unwrap();
        socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
        Self(socket)
    }

    pub fn origin(&self) -> String {
        format!("http://{}", self.0.local_addr().unwrap())
    }
}

/// Counts a hang-up if it is dropped while a reply is unfinished.
struct Exchange {
    shared: Arc<Shared>,
    finished: bool,
}

impl Drop for Exchange {
    fn drop(&mut self) {
        if !self.finished {
            self.shared.hang_ups.send_modify(|count| *count += 1);
        }
    }
}

async fn serve(State(shared): State<Arc<Shared>>, request: Request) -> Response {
    let (head, body) = request.into_parts();
    let mut seen = Seen::new(
        head,
        axum::body::to_bytes(body, 256 << 20)
            .await
            .unwrap_or_default(),
    );
    let mut reply = if seen.header("user-agent") == Some("toolgate-window") {
        shared.answer_about_window()
    } else {
        let reply = shared.next_reply(&mut seen);
        shared.seen.send_modify(|all| all.push(seen.clone()));
        reply
    };
    while let Some(choose) = reply.choose.take() {
        reply = choose(&seen);
    }
    let (status, content_type, steps) = shared.render(&seen, &reply);
    let exchange = Exchange {
        shared,
        finished: false,
    };
    if !reply.delay.is_zero() {
        tokio::time::sleep(reply.delay).await;
    }
    if let Some(gate) = &reply.gate {
        gate.opened().await;
    }
    let mut response = Response::builder().status(status);
    for (name, value) in &reply.headers {
        response = response.header(name, value);
    }
    if let Some(content_type) =
        content_type.filter(|_| reply.headers.iter().all(|(name, _)| name != "content-type"))
    {
        response = response.header("content-type", content_type);
    }
    response.body(play(steps, exchange)).unwrap()
}

impl Shared {
    fn answer_about_window(&self) -> Reply {
        let mut script = self.script.lock().unwrap();
        script.window_questions += 1;
        let list = script.models.as_ref().map(|list| Reply::json(200, list));
        list.unwrap_or(Reply::error(404, "no such route"))
    }

    fn next_reply(&self, seen: &mut Seen) -> Reply {
        let mut script = self.script.lock().unwrap();
        seen.refused = seen
            .api
            .filter(|_| !script.lenient)
            .and_then(|api| rules::check(api, seen, &script.stored).err());
        if let Some(fault) = &seen.refused {
            return Reply::error(400, fault);
        }
        let scripted = script
            .replies
            .pop_front()
            .or_else(|| script.otherwise.clone());
        scripted.unwrap_or_else(|| match seen.api {
            Some(_) => Reply::text(Upstream::DEFAULT_TEXT),
            None => Reply::json(200, &json!({"object": "list", "data": []})),
        })
    }

    /// The status, the content type and the body.
    fn render(&self, seen: &Seen, reply: &Reply) -> (u16, Option<&'static str>, Vec<Step>) {
        let rendering = Rendering::new(
            seen.api(),
            seen,
            reply,
            SERIAL.fetch_add(1, Ordering::Relaxed),
        );
        if reply.status.is_none() && seen.json["store"] != false {
            self.script
                .lock()
                .unwrap()
                .stored
                .insert(rendering.id.clone(), rendering.call_ids());
        }
        if reply.status.is_none() && seen.json["stream"] == true {
            return (200, Some("text/event-stream"), rendering.stream());
        }
        let mut status = reply.status.unwrap_or(200);
        let mut json = reply.status.is_none().then(|| rendering.whole());
        let mut steps = Vec::new();
        for part in &reply.parts {
            match part {
                Part::Step(step) => steps.push(step.clone()),
                Part::Error(message) => {
                    status = reply.status.unwrap_or(500);
                    json = Some(seen.api().error(status, message));
                }
                _ => {}
            }
        }
        steps.extend(
            json.as_ref()
                .map(|json| Step::Send(json.to_string().into())),
        );
        (status, json.map(|_| "application/json"), steps)
    }
}

fn play(steps: Vec<Step>, mut exchange: Exchange) -> Body {
    exchange.finished = matches!(steps[..], [] | [Step::Send(_)]);
    match &steps[..] {
        [] => return Body::empty(),
        [Step::Send(bytes)] => return Body::from(bytes.clone()),
        _ => {}
    }
    Body::from_stream(futures_util::stream::unfold(
        (steps.into_iter(), exchange, 0),
        async |(mut steps, mut exchange, at)| {
            // The server flushes when the body is not ready: so chunks leave one by one, and ahead
            // of a reset.
            if at > 0 {
                tokio::task::yield_now().await;
            }
            let step = steps.next()?;
            let chunk = match step {
                Step::Send(bytes) => Ok(bytes),
                Step::Wait(gate) => {
                    gate.opened().await;
                    Ok(bytes::Bytes::new())
                }
                Step::Reset => Err(io::Error::from(io::ErrorKind::ConnectionReset)),
            };
            exchange.finished = steps.len() == 0 || chunk.is_err();
            Some((chunk, (steps, exchange, at + 1)))
        },
    ))
}
