//! Translation between the clients' APIs and Chat Completions.

mod errors;
mod flat;
mod messages;
mod replies;
mod responses;
mod splits;
mod support;
