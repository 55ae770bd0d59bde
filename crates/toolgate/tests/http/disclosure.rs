//! Finding and calling hidden tools.
