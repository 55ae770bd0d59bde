//! What stays the same from one request of a conversation to the next.
