//! What is particular to Responses and Messages.
