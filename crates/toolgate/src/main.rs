//! Toolgate: an OpenAI-compatible proxy that shrinks and selects the tool definitions in requests.
//!
//! A request flows one way, and `server::completions` shows it: the `pipeline` makes a plan of it
//! and of what the `store` recalls, `rounds` carry the plan out against the `upstream`, and their
//! outcome goes to the store and to `telemetry`. `tests/http/layers.rs` holds imports to that flow.

mod admin;
mod cache;
mod cli;
mod clock;
mod doctor;
mod eval;
mod init;
mod input;
mod listeners;
mod pipeline;
mod probe;
mod report;
mod rounds;
mod runtime;
mod serve;
mod server;
mod store;
mod telemetry;
mod terminal;
mod upstream;
mod wrap;

// The system allocator returns each request's large buffers to the kernel, and faults them in
// again.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    cli::run()
}
