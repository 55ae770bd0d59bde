//! A tool as compression takes it, and what can be wrong with one.

/// A function tool, apart from the API that carried it.
#[derive(Clone, Debug, PartialEq)]
pub struct Tool {
    /// The name, which no stage changes.
    pub name: String,
    /// The description.
    pub description: Option<String>,
    /// The JSON Schema of the arguments, as the client wrote it.
    pub parameters: Option<String>,
    /// Whether the provider is asked to enforce the schema.
    pub strict: bool,
    /// Whether the tool's texts stay exactly as they are, unless the recipe gives its description.
    pub preserve: bool,
}

/// Why a tool was left alone.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Problem {
    /// Its schema is not JSON that can be edited without loss.
    #[error("its schema is unreadable: {0}")]
    Unreadable(String),
    /// Its schema or description is over the size limit.
    #[error("its schema or description is over 1 MiB")]
    TooLarge,
    /// Its schema is over the depth limit.
    #[error("its schema is nested more than 100 levels deep")]
    TooDeep,
    /// `debug_validation` found arguments that the compressed schema judges differently.
    #[error("its compressed schema does not accept the same arguments")]
    Mismatch,
}
