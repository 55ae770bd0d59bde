//! `toolgate doctor`.

use toolgate_wire::Api;

use super::options::Options;

#[derive(clap::Args)]
pub(super) struct Doctor {
    #[command(flatten)]
    options: Options,
    /// The model to try [default: one that each provider lists]
    #[arg(long, short)]
    model: Option<String>,
    /// The API that your client speaks: Codex's is responses, and Claude Code's is messages
    /// [default: the provider's own]
    #[arg(long, value_parser = ["chat", "responses", "messages"])]
    api: Option<String>,
    /// The environment variable that holds the key for the first provider, or for that of --model
    /// [default: OPENAI_API_KEY, or ANTHROPIC_API_KEY for messages]
    #[arg(long, value_name = "NAME")]
    api_key_env: Option<String>,
}

impl Doctor {
    pub(super) async fn run(self) -> anyhow::Result<()> {
        let is_named = |api: &Api| self.api.as_deref() == Some(api.as_str());
        let doctor = crate::doctor::Doctor {
            sources: self.options.sources(),
            api: Api::ALL.into_iter().find(is_named),
            model: self.model,
            api_key_env: self.api_key_env,
        };
        doctor.run().await
    }
}
