//! What goes wrong around the gateway, and what happens at its limits.

mod catalogues;
mod clients;
mod limits;
mod memory;
mod process;
mod upstreams;
