//! What goes wrong around the gateway, and what happens at its limits.

mod clients;
mod limits;
mod process;
mod upstreams;
