//! The body of a provider's reply, in pieces as large as what has arrived.

use std::sync::Arc;

use bytes::Bytes;
use futures_util::FutureExt;
use http_body::Body as _;
use http_body_util::BodyExt;

/// A piece takes no more frames once it is this large.
const FULL_PIECE: usize = 32 << 10;

/// Dropping it before its end cancels the request.
pub struct Body {
    /// `None` once it has ended.
    frames: Option<reqwest::Body>,
    /// What broke it off, which is told after the bytes before that.
    failure: Option<reqwest::Error>,
    /// Whether frames can wait in line. An HTTP/1 connection hands them over one at a time.
    has_queue: bool,
    _lane: Arc<reqwest::Client>,
}

impl Body {
    pub fn new(response: reqwest::Response, lane: Arc<reqwest::Client>) -> Body {
        Body {
            has_queue: response.version() >= reqwest::Version::HTTP_2,
            frames: Some(response.into()),
            failure: None,
            _lane: lane,
        }
    }

    /// The next frame, and those that are ready behind it: a model sends one for every token.
    /// Nothing is lost if the future is dropped.
    pub async fn piece(&mut self) -> reqwest::Result<Option<Bytes>> {
        let Some(first) = self.frame().await else {
            return self.failure.take().map_or(Ok(None), Err);
        };
        let (mut size, mut more) = (first.len(), Vec::new());
        while self.has_queue
            && size < FULL_PIECE
            && let Some(Some(next)) = self.frame().now_or_never()
        {
            size += next.len();
            more.push(next);
        }
        if more.is_empty() {
            return Ok(Some(first));
        }
        more.insert(0, first);
        Ok(Some(more.concat().into()))
    }

    /// How much is still to come, if that is known.
    pub fn bytes_left(&self) -> Option<u64> {
        match &self.frames {
            Some(frames) => frames.size_hint().exact(),
            None => self.failure.is_none().then_some(0),
        }
    }

    /// The next frame that has data.
    async fn frame(&mut self) -> Option<Bytes> {
        while let Some(frame) = self.frames.as_mut()?.frame().await {
            match frame.map(http_body::Frame::into_data) {
                Ok(Ok(data)) if !data.is_empty() => return Some(data),
                Ok(_) => {}
                Err(error) => {
                    self.failure = Some(error);
                    break;
                }
            }
        }
        self.frames = None;
        None
    }
}
