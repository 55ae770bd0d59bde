//! How `triage.secrets` and `triage.extra_secrets` are read.

use super::patterns::{Glob, STAR, as_glob, components, expand_braces};
use super::{Invalid, TriageSettings};

const BUILT_IN: &str = "
    .env .env.* .env-* .env_* *.env .envrc .dev.vars !.env.example !.env.sample !.env.template
    !.env.dist .ssh id_rsa id_dsa id_ecdsa id_ed25519 id_*_sk ssh_host_*_key !*.pub .gnupg
    .password-store *.pem *.key *.p12 *.pfx *.p8 *.ppk *.jks *.keystore *.kdbx *.keychain-db
    .aws .azure .kube .oci .config/gcloud .config/gh .config/rclone .docker/config.json
    kubeconfig .boto .s3cfg credentials.json credentials.toml .credentials.json
    service[-_]account*.json
    client_secret*.json secrets.json secrets.yaml secrets.yml secrets.toml .secrets .netrc
    .npmrc .pypirc .pgpass .my.cnf .git-credentials .htpasswd .vault-token .terraformrc
    *.tfstate *.tfvars .*_history huggingface/token etc/shadow etc/gshadow etc/ssl/private
    run/secrets proc/**/environ .claude.json .claude.json.* oauth_creds.json mcp-auth.json
    mcp-oauth-tokens.json opencode/auth.json .*/auth.json .*/credentials .*/token .*/token.json
    .config/github-copilot .config/*/auth.json .config/*/credentials .mcp-auth";

/// The globs of secret files and directories.
#[derive(Default)]
pub struct SecretGlobs {
    /// What is secret.
    pub globs: Vec<Glob>,
    /// What is not, although it matches one of `globs`.
    pub exceptions: Vec<Glob>,
}

impl SecretGlobs {
    /// The configured or the built-in list, and the extra one.
    pub fn new(settings: &TriageSettings) -> Result<Self, Invalid> {
        let base = match &settings.secrets {
            Some(own) => own,
            None => &BUILT_IN.split_whitespace().map(str::to_owned).collect(),
        };
        let mut secrets = Self::default();
        for (key, list) in [
            ("secrets", base),
            ("extra_secrets", &settings.extra_secrets),
        ] {
            for (index, glob) in list.iter().enumerate() {
                if let Err(message) = secrets.add(glob) {
                    return Err(Invalid::new(format!("{key}.{index}"), message));
                }
            }
        }
        Ok(secrets)
    }

    fn add(&mut self, written: &str) -> Result<(), &'static str> {
        let (list, written) = match written.trim().strip_prefix('!') {
            Some(exception) => (&mut self.exceptions, exception),
            None => (&mut self.globs, written.trim()),
        };
        let variants = expand_braces(written, ['{', ',', '}']);
        for variant in variants.ok_or("its braces cannot be expanded")? {
            let unanchored = variant.trim_start_matches("~/").trim_start_matches("**/");
            let marked = as_glob(unanchored.trim_end_matches("/**"));
            let glob = components(&marked);
            let double_stars = glob.iter().filter(|part| **part == [STAR, STAR]).count();
            if glob.is_empty() || marked.contains('[') || double_stars > 2 {
                return Err(
                    "is not a glob: it is blank, leaves a `[` open, or has `**` more than twice",
                );
            }
            list.push(glob);
        }
        Ok(())
    }
}
