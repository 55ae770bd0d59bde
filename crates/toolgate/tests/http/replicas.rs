//! Gateways that share their state.
