//! Which tools are selected.
