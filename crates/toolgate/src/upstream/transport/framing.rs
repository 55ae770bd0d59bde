//! Finds a body's bytes, and its end, among those of a connection.

use std::io;

use bytes::Bytes;
use httparse::Status;

use super::head::MAX_HEADERS;

/// The most that may come between two chunks, or after the last.
const MAX_MARKUP: usize = 16 << 10;

/// What comes next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Framing {
    /// This many bytes, and then the end.
    Length(u64),
    UntilClose,
    ChunkSize,
    /// This many bytes of a chunk, and then a line break.
    Chunk(u64),
    Trailers,
}

/// The first bytes of some input.
enum Step {
    Data(usize),
    Markup(usize),
    NeedsMore,
}

impl Framing {
    pub const ENDED: Framing = Framing::Length(0);

    pub fn has_ended(self) -> bool {
        self == Framing::ENDED
    }

    pub fn bytes_left(self) -> Option<u64> {
        match self {
            Framing::Length(left) => Some(left),
            _ => None,
        }
    }

    /// Takes all of the body that `input` holds out of it.
    pub fn take(&mut self, input: &mut Vec<u8>) -> io::Result<Bytes> {
        let (mut read, mut kept) = (0, 0);
        while read < input.len() && !self.has_ended() {
            match self.step(&input[read..]) {
                Ok(Step::Data(length)) => {
                    input.copy_within(read..read + length, kept);
                    (read, kept) = (read + length, kept + length);
                }
                Ok(Step::Markup(length)) => read += length,
                Err(error) if kept == 0 => return Err(error),
                // What came before a fault is delivered, and the next call meets the fault again.
                Ok(Step::NeedsMore) | Err(_) => break,
            }
        }
        let rest = input.split_off(read);
        let mut data = std::mem::replace(input, rest);
        data.truncate(kept);
        Ok(data.into())
    }

    /// The server has closed the connection.
    pub fn close(&mut self) -> io::Result<()> {
        // Some servers leave out the blank line after the last chunk.
        if !matches!(self, Framing::UntilClose | Framing::Trailers) {
            return Err(io::Error::other("the connection was closed before its end"));
        }
        *self = Framing::ENDED;
        Ok(())
    }

    fn step(&mut self, input: &[u8]) -> io::Result<Step> {
        let malformed = || io::Error::other("its chunked encoding is malformed");
        let (length, next) = match self {
            Framing::UntilClose => return Ok(Step::Data(input.len())),
            Framing::Chunk(0) => match input {
                [b'\r', b'\n', ..] => (2, Framing::ChunkSize),
                [b'\r'] => return Ok(Step::NeedsMore),
                _ => return Err(malformed()),
            },
            Framing::Length(left) | Framing::Chunk(left) => {
                let length = (*left).min(input.len() as u64);
                *left -= length;
                return Ok(Step::Data(length as usize));
            }
            // httparse would read an empty line as a size of 0.
            Framing::ChunkSize if !input.first().is_some_and(u8::is_ascii_hexdigit) => {
                return Err(malformed());
            }
            Framing::ChunkSize => match httparse::parse_chunk_size(input) {
                Ok(Status::Complete((length, 0))) => (length, Framing::Trailers),
                Ok(Status::Complete((length, size))) => (length, Framing::Chunk(size)),
                Ok(Status::Partial) if input.len() <= MAX_MARKUP => return Ok(Step::NeedsMore),
                _ => return Err(malformed()),
            },
            Framing::Trailers => {
                match httparse::parse_headers(input, &mut [httparse::EMPTY_HEADER; MAX_HEADERS]) {
                    Ok(Status::Complete((length, _))) => (length, Framing::ENDED),
                    Ok(Status::Partial) if input.len() <= MAX_MARKUP => return Ok(Step::NeedsMore),
                    _ => return Err(malformed()),
                }
            }
        };
        *self = next;
        Ok(Step::Markup(length))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The body that `reads` hold, whether it ended well, and what is left of them.
    fn decode<'a>(
        mut framing: Framing,
        reads: impl IntoIterator<Item = &'a [u8]>,
    ) -> (Vec<u8>, bool, Vec<u8>) {
        let (mut body, mut input) = (Vec::new(), Vec::new());
        for read in reads {
            input.extend_from_slice(read);
            loop {
                match framing.take(&mut input) {
                    Ok(piece) if piece.is_empty() => break,
                    Ok(piece) => body.extend(piece),
                    Err(_) => return (body, false, Vec::new()),
                }
            }
        }
        (body, framing.has_ended(), input)
    }

    #[test]
    fn a_body_is_the_same_however_it_is_cut_into_reads() {
        let chunked = "3;a=\"b\"\r\nx\r\n\r\n0A \r\n0\r\n\r\n12345\r\n0\r\nsum: 1\r\n\r\nnext";
        let body = "x\r\n0\r\n\r\n12345";
        let sized = format!("{body}next");
        for (framing, text) in [(Framing::ChunkSize, chunked), (Framing::Length(13), &sized)] {
            let text = text.as_bytes();
            for first in 0..=text.len() {
                for second in first..=text.len() {
                    let reads = [&text[..first], &text[first..second], &text[second..]];
                    assert_eq!(decode(framing, reads), (body.into(), true, "next".into()));
                }
            }
        }
    }

    #[test]
    fn what_came_before_a_fault_is_delivered_and_the_body_does_not_end() {
        let endless = format!("1;{}", "a".repeat(MAX_MARKUP));
        let overlong = "1".repeat(17);
        for fault in ["\r\n\r\n", "-1\r\n", "g\r\n", "1\nx", &endless, &overlong] {
            let text = format!("2\r\nok\r\n{fault}");
            let expected = ("ok".into(), false, Vec::new());
            assert_eq!(decode(Framing::ChunkSize, [text.as_bytes()]), expected);
        }
        let longer_than_said = &b"2\r\nokay\r\n0\r\n\r\n"[..];
        assert!(!decode(Framing::ChunkSize, [longer_than_said]).1);
    }

    #[test]
    fn any_bytes_give_the_same_body_at_once_and_one_by_one() {
        let mut random = fastrand::Rng::with_seed(17);
        let parts = [
            "0", "1", "2", "f", "\r\n", "\r\n", "\r\n", "\n", ";", ":", " ",
        ];
        for _ in 0..20_000 {
            let text = String::from_iter((0..12).filter_map(|_| random.choice(parts)));
            assert_eq!(
                decode(Framing::ChunkSize, [text.as_bytes()]),
                decode(Framing::ChunkSize, text.as_bytes().chunks(1)),
                "{text:?}"
            );
        }
    }
}
