//! The commands other than serve, eval and init.
