//! Triage of shell commands.
