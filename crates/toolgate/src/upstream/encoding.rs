//! Undoes a body's `Content-Encoding`, piece by piece and within a limit.

use std::io::{self, Write};

use axum::http::{HeaderMap, header::CONTENT_ENCODING};
use bytes::Bytes;
use flate2::write::{MultiGzDecoder, ZlibDecoder};
use zstd::stream::{raw, zio};

pub enum Decoder {
    Identity,
    Gzip(Box<MultiGzDecoder<Capped>>),
    Deflate(Box<ZlibDecoder<Capped>>),
    Zstd(Box<zio::Writer<Capped, raw::Decoder<'static>>>),
}

/// A buffer that refuses to grow past its limit, so that a small body cannot inflate without end.
pub struct Capped {
    bytes: Vec<u8>,
    limit: usize,
}

impl Write for Capped {
    fn write(&mut self, more: &[u8]) -> io::Result<usize> {
        if self.bytes.len() + more.len() > self.limit {
            return Err(io::Error::new(
                io::ErrorKind::FileTooLarge,
                "it is too large once decoded",
            ));
        }
        self.bytes.extend_from_slice(more);
        Ok(more.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Decoder {
    /// A decoder that gives at most `limit` bytes for one piece. The error is the encoding that is
    /// not supported.
    pub fn new(headers: &HeaderMap, limit: usize) -> Result<Decoder, String> {
        let Some(encoding) = headers.get(CONTENT_ENCODING) else {
            return Ok(Decoder::Identity);
        };
        let encoding = String::from_utf8_lossy(encoding.as_bytes())
            .trim()
            .to_ascii_lowercase();
        let output = Capped {
            bytes: Vec::new(),
            limit,
        };
        match encoding.as_str() {
            "" | "identity" => Ok(Decoder::Identity),
            "gzip" | "x-gzip" => Ok(Decoder::Gzip(Box::new(MultiGzDecoder::new(output)))),
            "deflate" => Ok(Decoder::Deflate(Box::new(ZlibDecoder::new(output)))),
            "zstd" => raw::Decoder::new()
                .map(|it| Decoder::Zstd(Box::new(zio::Writer::new(output, it))))
                .map_err(|_| encoding),
            _ => Err(encoding),
        }
    }

    pub fn is_identity(&self) -> bool {
        matches!(self, Decoder::Identity)
    }

    /// Decodes the next piece. The last one also has the trailer checked.
    pub fn decode(&mut self, piece: Bytes, is_last: bool) -> io::Result<Bytes> {
        let output = match self {
            Decoder::Identity => return Ok(piece),
            Decoder::Gzip(decoder) => {
                decoder.write_all(&piece)?;
                if is_last {
                    decoder.try_finish()
                } else {
                    decoder.flush()
                }?;
                decoder.get_mut()
            }
            Decoder::Deflate(decoder) => {
                decoder.write_all(&piece)?;
                if is_last {
                    decoder.try_finish()
                } else {
                    decoder.flush()
                }?;
                decoder.get_mut()
            }
            Decoder::Zstd(decoder) => {
                decoder.write_all(&piece)?;
                if is_last {
                    decoder.finish()
                } else {
                    decoder.flush()
                }?;
                decoder.writer_mut()
            }
        };
        Ok(std::mem::take(&mut output.bytes).into())
    }
}
