//! Chat Completions, Responses and Messages behind one view of requests and replies.

pub mod dialect;
