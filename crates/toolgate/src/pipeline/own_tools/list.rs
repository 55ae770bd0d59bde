//! Our own tools, and the names that they have beside a client's.

use crate::pipeline::Catalogue;

/// In the order in which they are listed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OwnTool {
    /// Gives the definitions of hidden tools.
    Find,
    /// Calls a tool that is not listed as one.
    Call,
    /// Gives back a result that was cleared.
    Read,
}

impl OwnTool {
    pub const ALL: [OwnTool; 3] = [OwnTool::Find, OwnTool::Call, OwnTool::Read];

    fn usual_name(self) -> &'static str {
        match self {
            OwnTool::Find => "find_tools",
            OwnTool::Call => "call_tool",
            OwnTool::Read => "read_result",
        }
    }

    /// Its usual name, or the first variant of that which the client has not taken.
    pub fn name(self, catalogue: &Catalogue) -> String {
        let usual = self.usual_name();
        let mut name = usual.to_owned();
        for number in 1.. {
            if catalogue.position(&name).is_none() {
                break;
            }
            name = match number {
                1 => format!("toolgate_{usual}"),
                _ => format!("toolgate{number}_{usual}"),
            };
        }
        name
    }

    pub fn names(catalogue: &Catalogue) -> Vec<String> {
        OwnTool::ALL.map(|tool| tool.name(catalogue)).into()
    }

    pub fn named(catalogue: &Catalogue, name: &str) -> Option<OwnTool> {
        let is_it =
            |tool: &OwnTool| name.ends_with(tool.usual_name()) && tool.name(catalogue) == name;
        OwnTool::ALL.into_iter().find(is_it)
    }
}
