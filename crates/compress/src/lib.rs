//! Shrinks tool definitions without changing what they accept.
