//! Undoes a body's `Content-Encoding`, piece by piece and within a limit.

use std::io::{self, Write};

use axum::http::{HeaderMap, header::CONTENT_ENCODING};
use bytes::Bytes;
use flate2::write::{MultiGzDecoder, ZlibDecoder};
use zstd::stream::{raw, zio};

/// A frame may ask for a window of up to 2 to this power, which is allocated on its word alone.
const MAX_WINDOW_LOG: u32 = 26;

pub enum Decoder<W: Write = Capped> {
    Identity,
    Gzip(Box<MultiGzDecoder<W>>),
    Deflate(Box<ZlibDecoder<W>>),
    Zstd(Box<zio::Writer<W, raw::Decoder<'static>>>),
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
        let bytes = Vec::new();
        Decoder::writing_to(Capped { bytes, limit }, headers)
    }

    /// Decodes the next piece. The last one also has the trailer checked.
    pub fn decode(&mut self, piece: Bytes, is_last: bool) -> io::Result<Bytes> {
        Ok(match self.write(&piece, is_last)? {
            Some(output) => std::mem::take(&mut output.bytes).into(),
            None => piece,
        })
    }
}

fn zstd_decoder() -> io::Result<raw::Decoder<'static>> {
    let mut decoder = raw::Decoder::new()?;
    decoder.set_parameter(raw::DParameter::WindowLogMax(MAX_WINDOW_LOG))?;
    Ok(decoder)
}

impl<W: Write> Decoder<W> {
    /// The error is the encoding that is not supported.
    pub fn writing_to(output: W, headers: &HeaderMap) -> Result<Decoder<W>, String> {
        let Some(encoding) = headers.get(CONTENT_ENCODING) else {
            return Ok(Decoder::Identity);
        };
        let encoding = String::from_utf8_lossy(encoding.as_bytes())
            .trim()
            .to_ascii_lowercase();
        match encoding.as_str() {
            "" | "identity" => Ok(Decoder::Identity),
            "gzip" | "x-gzip" => Ok(Decoder::Gzip(Box::new(MultiGzDecoder::new(output)))),
            "deflate" => Ok(Decoder::Deflate(Box::new(ZlibDecoder::new(output)))),
            "zstd" => zstd_decoder()
                .map(|it| Decoder::Zstd(Box::new(zio::Writer::new(output, it))))
                .map_err(|_| encoding),
            _ => Err(encoding),
        }
    }

    pub fn is_identity(&self) -> bool {
        matches!(self, Decoder::Identity)
    }

    /// Decodes the next piece into the output, and returns that; `None` if there is no encoding.
    pub fn write(&mut self, piece: &[u8], is_last: bool) -> io::Result<Option<&mut W>> {
        let output = match self {
            Decoder::Identity => return Ok(None),
            Decoder::Gzip(decoder) => {
                decoder.write_all(piece)?;
                if is_last {
                    decoder.try_finish()
                } else {
                    decoder.flush()
                }?;
                decoder.get_mut()
            }
            Decoder::Deflate(decoder) => {
                decoder.write_all(piece)?;
                if is_last {
                    decoder.try_finish()
                } else {
                    decoder.flush()
                }?;
                decoder.get_mut()
            }
            Decoder::Zstd(decoder) => {
                decoder.write_all(piece)?;
                if is_last {
                    decoder.finish()
                } else {
                    decoder.flush()
                }?;
                decoder.writer_mut()
            }
        };
        Ok(Some(output))
    }
}
