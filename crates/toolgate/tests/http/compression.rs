//! The stages of levels low and medium.
