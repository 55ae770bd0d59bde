//! Text embeddings from in-process MiniLM or an embeddings endpoint.
