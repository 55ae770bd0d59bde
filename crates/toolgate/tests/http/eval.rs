//! The eval and init commands.
