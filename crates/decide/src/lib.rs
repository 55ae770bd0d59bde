//! Tool group routing, shell command triage and the decision model client.
