//! Reloading the config.
