//! The feedback loop.
