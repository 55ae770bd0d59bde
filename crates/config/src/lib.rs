//! Toolgate's configuration: types, layered loading, validation and levels.
