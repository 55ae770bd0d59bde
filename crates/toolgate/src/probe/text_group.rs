//! Which of a server's models need their tools written as text.

use toolgate_config::ToolFormat;

use super::Server;

const SMOLLM3: &str = "smollm3";

/// A group for models whose tools must be written as text.
pub struct TextGroup {
    pub name: &'static str,
    pub patterns: Vec<String>,
    pub format: ToolFormat,
    pub reason: &'static str,
    pub stops_thinking: bool,
}

impl Server {
    pub fn text_group(&self) -> Option<TextGroup> {
        let reads_xml_tools = self
            .template
            .as_ref()
            .map(|template| template.contains("xml_tools"));
        let mut members = Vec::from_iter(self.models.iter().map(|it| it.name.clone()));
        // A template is the loaded model's, whatever that is called.
        if reads_xml_tools != Some(true) {
            members.retain(|name| {
                name.to_lowercase()
                    .replace(['-', '_', ' '], "")
                    .contains(SMOLLM3)
            });
        }
        if members.is_empty() {
            let patterns: Vec<String> = self.models.iter().map(|it| literal(&it.name)).collect();
            return (self.template_ignores_tools && !patterns.is_empty()).then_some(TextGroup {
                name: "text_only",
                patterns,
                format: ToolFormat::Prompt,
                reason: "The model's chat template reads no tools, \
                    so they go in the system message.",
                stops_thinking: false,
            });
        }
        let (format, reason) = match reads_xml_tools {
            _ if self.is_ollama => (
                ToolFormat::Prompt,
                "Ollama passes on no `xml_tools`, so SmolLM3 gets its tools in the system message.",
            ),
            Some(false) => (
                ToolFormat::Prompt,
                "This SmolLM3 template reads no `xml_tools`, \
                 so the tools go in the system message.",
            ),
            _ => (
                ToolFormat::XmlTools,
                "SmolLM3's template reads `xml_tools`, and its server returns calls as plain text.",
            ),
        };
        let mut patterns = vec![format!("*{SMOLLM3}*")];
        for name in members {
            if !name.to_lowercase().contains(SMOLLM3) {
                patterns.push(literal(&name));
            }
        }
        Some(TextGroup {
            name: SMOLLM3,
            patterns,
            format,
            reason,
            stops_thinking: true,
        })
    }
}

/// The glob that matches `name` alone.
pub fn literal(name: &str) -> String {
    let mut glob = String::new();
    for c in name.chars() {
        if "*?[]{},\\".contains(c) {
            glob.push('\\');
        }
        glob.push(c);
    }
    glob
}
