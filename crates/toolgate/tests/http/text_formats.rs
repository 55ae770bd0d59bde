//! Models that read and write tools as text.
