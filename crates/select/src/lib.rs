//! Ranks tools for a request and indexes the rest.
