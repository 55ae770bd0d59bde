//! The kinds of repair, as telemetry names them.

use strum::{IntoStaticStr, VariantNames};

/// What was wrong with a reply, or what a request had to give way in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr, VariantNames)]
#[strum(serialize_all = "snake_case")]
pub enum Repair {
    /// A call stood in the text, where none was expected or in no known form.
    CallInText,
    /// The answer began with reasoning.
    ReasoningInText,
    /// A tool's name was written in another form.
    ToolName,
    /// Arguments had the wrong types or spelling.
    Arguments,
    /// A patch or another free text had something around it.
    WrappedInput,
    /// A call could not be put right, and the model was asked again.
    RefusedCall,
    /// A required call was missing, and the model was asked again.
    MissingCall,
    /// There was neither text nor call, and the model was asked again.
    EmptyTurn,
    /// The model was told that it repeats itself.
    RepeatedCall,
    /// A note stood for an attachment that the server refuses.
    Attachments,
    /// The server got simpler schemas than the client's.
    Schemas,
    /// The history's reasoning was filled in or left out.
    PastReasoning,
    /// The history got the turns or ids that a strict template demands.
    Turns,
}

impl Repair {
    /// Its name in metrics and in the dashboard's data.
    pub fn as_str(self) -> &'static str {
        self.into()
    }
}
