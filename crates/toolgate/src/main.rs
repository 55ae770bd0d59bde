//! Toolgate: an OpenAI-compatible proxy that shrinks and selects the tool definitions in each request.
//!
//! `server::completions` shows a request's phases in order. `plan` decides what goes upstream, from a compiled
//! `catalog` and the remembered `state`; `exchange` talks to the upstream and makes the client's reply.

mod admin;
mod catalog;
mod cli;
mod descriptions;
mod disclosure;
mod encoding;
mod engine;
mod error;
mod exchange;
mod feedback;
mod gateway;
mod plan;
mod preview;
mod reload;
mod server;
mod state;
mod telemetry;
mod upstream;

// The system allocator returns each request's large buffers to the kernel and faults them in again for the next.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    cli::run()
}
