//! The Toolgate binary.

fn main() {}
