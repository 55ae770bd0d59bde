//! Cuts a byte stream into server-sent events. Framing is on bytes, so a character split between
//! chunks is safe.

use bytes::{Bytes, BytesMut};

use crate::{Json, json::members::put};

/// The data with which a Chat stream ends.
pub(crate) const DONE: &str = "[DONE]";
/// The event with which a Chat stream ends.
pub const DONE_EVENT: &[u8] = b"data: [DONE]\n\n";

/// What keeps a stream open in an API that has no event for it.
pub(crate) const COMMENT: &[u8] = b": keep-alive\n\n";

/// One event, comment or stray line break.
#[derive(Debug, Clone)]
pub struct Frame {
    /// The bytes as they came, with the closing blank line.
    pub raw: Bytes,
}

/// An event grew past the limit without ending.
#[derive(Debug, thiserror::Error)]
#[error("an event of the upstream's stream is larger than {0} bytes")]
pub struct EventTooLarge(usize);

/// Finds the ends of events. Lines may end in LF, CRLF or CR.
#[derive(Debug)]
pub struct Framer {
    pending: BytesMut,
    limit: usize,
    line_is_empty: bool,
    after_cr: bool,
}

impl Framer {
    /// A framer that holds at most `limit` bytes of an unfinished event.
    pub fn new(limit: usize) -> Framer {
        Framer {
            pending: BytesMut::new(),
            limit,
            line_is_empty: true,
            after_cr: false,
        }
    }

    /// Passes each event that `chunk` completes to `found`.
    pub fn push(
        &mut self,
        chunk: &Bytes,
        mut found: impl FnMut(Frame),
    ) -> Result<(), EventTooLarge> {
        let (mut event_start, mut line_start) = (0, 0);
        for at in memchr::memchr2_iter(b'\n', b'\r', chunk) {
            if at < line_start {
                continue;
            }
            let is_cr = chunk.get(at) == Some(&b'\r');
            let end = at + 1 + usize::from(is_cr && chunk.get(at + 1) == Some(&b'\n'));
            let completes_crlf = at == 0 && !is_cr && self.after_cr;
            let ends_event = if completes_crlf {
                self.pending.is_empty()
            } else {
                self.line_is_empty && at == line_start
            };
            if ends_event {
                found(self.complete(chunk.slice(event_start..end)));
                event_start = end;
            }
            (line_start, self.line_is_empty) = (end, true);
        }
        self.line_is_empty &= line_start == chunk.len();
        self.after_cr = chunk.last().map_or(self.after_cr, |last| *last == b'\r');
        let rest = chunk.get(event_start..).unwrap_or_default();
        if self.pending.len() + rest.len() > self.limit {
            return Err(EventTooLarge(self.limit));
        }
        self.pending.extend_from_slice(rest);
        Ok(())
    }

    /// The bytes that it holds of an unfinished event.
    pub fn pending(&self) -> usize {
        self.pending.len()
    }

    /// The last event of a stream that ended without a blank line, if its data is whole. Half an
    /// event is dropped, because relaying it would corrupt the error event that follows.
    pub fn finish(&mut self) -> Option<Frame> {
        let event = self.complete(Bytes::from_static(b"\n\n"));
        event
            .data()
            .is_some_and(|data| data == DONE || Json::parse(data).is_ok())
            .then_some(event)
    }

    fn complete(&mut self, end: Bytes) -> Frame {
        if self.pending.is_empty() {
            return Frame { raw: end };
        }
        self.pending.extend_from_slice(&end);
        Frame {
            raw: std::mem::take(&mut self.pending).freeze(),
        }
    }
}

impl Frame {
    /// Whether it is the `[DONE]` that ends a Chat stream.
    pub fn is_done(&self) -> bool {
        self.data().is_some_and(|data| data == DONE)
    }

    /// The `data` lines, joined; `None` for a comment.
    pub fn data(&self) -> Option<Bytes> {
        // The event-stream format lets a stream open with a byte order mark. Decoding would read
        // every event once more, and accept UTF-16, which the format forbids.
        let text = self
            .raw
            .strip_prefix("\u{feff}".as_bytes())
            .unwrap_or(&self.raw);
        let mut start = 0;
        let mut lines = memchr::memchr2_iter(b'\n', b'\r', text).filter_map(|end| {
            let line = text
                .get(std::mem::replace(&mut start, end + 1)..end)?
                .strip_prefix(b"data:")?;
            Some(line.strip_prefix(b" ").unwrap_or(line))
        });
        let first = lines.next()?;
        let Some(second) = lines.next() else {
            return Some(self.raw.slice_ref(first));
        };
        Some(
            [first, second]
                .into_iter()
                .chain(lines)
                .collect::<Vec<_>>()
                .join(&b'\n')
                .into(),
        )
    }
}

/// Appends an event.
pub(crate) fn write(out: &mut Vec<u8>, name: Option<&str>, data: &Json) {
    if let Some(name) = name {
        out.extend_from_slice(b"event: ");
        out.extend(name.bytes().filter(|byte| !byte.is_ascii_control()));
        out.push(b'\n');
    }
    out.extend_from_slice(b"data: ");
    write_on_one_line(out, data.bytes());
    out.extend_from_slice(b"\n\n");
}

/// Appends an event that is named by the `type` in its data.
pub(crate) fn write_typed(out: &mut Vec<u8>, data: &Json) {
    write(out, data.string("type").as_deref(), data);
}

/// Appends an event whose data is an object of `type`, and then `members`, each led by a comma.
pub(crate) fn write_members<const N: usize>(out: &mut Vec<u8>, kind: &str, members: [&[u8]; N]) {
    let kind = kind.as_bytes();
    put(
        out,
        [b"event: ", kind, b"\ndata: {\"type\":\"", kind, b"\""],
    );
    for piece in members {
        write_on_one_line(out, piece);
    }
    out.extend_from_slice(b"}\n\n");
}

/// A line break in JSON can only be space, and would end an event's data.
fn write_on_one_line(out: &mut Vec<u8>, json: &[u8]) {
    let mut start = 0;
    for end in memchr::memchr2_iter(b'\n', b'\r', json).chain([json.len()]) {
        out.extend_from_slice(json.get(start..end).unwrap_or_default());
        start = end + 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn frame(chunks: &[&[u8]]) -> (Vec<u8>, Vec<Bytes>) {
        let (mut framer, mut raw, mut data) = (Framer::new(1024), Vec::new(), Vec::new());
        for chunk in chunks {
            let found = |event: Frame| {
                raw.extend_from_slice(&event.raw);
                data.extend(event.data());
            };
            framer.push(&Bytes::copy_from_slice(chunk), found).unwrap();
        }
        (raw, data)
    }

    #[test]
    fn every_line_ending_and_pair_of_cuts_gives_the_same_events() {
        for ending in ["\n", "\r\n", "\r"] {
            let stream = ": hi\n\nevent: a\ndata: \"é\"\n\ndata:1\ndata: 2\n\n"
                .replace('\n', ending)
                .into_bytes();
            for first in 0..=stream.len() {
                for second in first..=stream.len() {
                    let (raw, data) =
                        frame(&[&stream[..first], &stream[first..second], &stream[second..]]);
                    assert_eq!(
                        data,
                        ["\"é\"", "1\n2"],
                        "{ending:?} cut at {first} and {second}"
                    );
                    assert_eq!(raw, stream);
                }
            }
        }
    }

    #[test]
    fn an_unterminated_last_event_counts_only_when_whole() {
        for (rest, expected) in [
            ("data: [DONE]", true),
            ("data: {}\n", true),
            ("data: {\"a\":", false),
            ("", false),
        ] {
            let mut framer = Framer::new(1024);
            framer
                .push(&Bytes::from(rest), |_| panic!("not ended"))
                .unwrap();
            assert_eq!(framer.finish().is_some(), expected, "{rest}");
        }
    }

    #[test]
    fn an_endless_event_is_refused() {
        assert!(
            Framer::new(8)
                .push(&Bytes::from("data: 123456"), |_| {})
                .is_err()
        );
    }
}
