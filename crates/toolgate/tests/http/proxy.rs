//! Forwarding, keys and errors.
