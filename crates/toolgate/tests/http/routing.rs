//! Routing by tool groups.
