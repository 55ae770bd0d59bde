//! Reads keys and tokens from the config or the environment. No message repeats one.

use super::Resolver;
use crate::decisions::DeciderRef;
use crate::file::File;
use crate::file::service::Server;
use crate::problems::{Origin, excerpt, one_line};

impl Resolver<'_> {
    pub(super) fn service_secrets(&mut self, file: &mut File) {
        let File { server, admin, .. } = file;
        admin.token = self.secret(
            "admin.token",
            admin.token.as_deref(),
            admin.token_env.as_deref(),
        );
        for (index, key) in server.api_keys.iter().enumerate() {
            self.check_secret(&format!("server.api_keys[{index}]"), key);
        }
        self.caller_keys(server);
        let Some(variable) = &server.api_keys_env else {
            return;
        };
        let Some(text) = self.variable("server.api_keys_env", variable) else {
            return;
        };
        let keys: Vec<_> = text
            .split(',')
            .flat_map(str::split_whitespace)
            .map(str::to_owned)
            .collect();
        if keys.is_empty() {
            self.report
                .error("server.api_keys_env", "the variable holds no key");
        }
        server.api_keys.extend(keys);
    }

    fn caller_keys(&mut self, server: &mut Server) {
        let mut owners: Vec<(String, &str)> = Vec::new();
        for (name, caller) in server.callers.iter_mut() {
            let path = format!("server.callers.{}", excerpt(name));
            if name.trim().is_empty() || name != one_line(name) {
                let rule = "a caller's name is one line of 1 to 80 characters";
                self.report.error(&path, rule);
            }
            let literal = caller.api_key.take().filter(|key| !key.is_empty());
            let variable = caller.api_key_env.as_deref();
            if literal.is_none() && variable.is_none() {
                self.report.error(&path, "needs an `api_key_env`");
            }
            caller.api_key = self.secret(&format!("{path}.api_key"), literal.as_deref(), variable);
            let Some(key) = caller.api_key.clone() else {
                continue;
            };
            if let Some((_, owner)) = owners.iter().find(|(known, _)| *known == key) {
                let message = format!("has the key of `{owner}`, so the two cannot be told apart");
                self.report.error(&path, message);
            }
            owners.push((key, name));
        }
        let keys = owners.into_iter().map(|(key, _)| key);
        server.api_keys.extend(keys);
    }

    /// A secret given at `path` or through the variable named at `path` + `_env`.
    pub(super) fn secret(
        &mut self,
        path: &str,
        literal: Option<&str>,
        variable: Option<&str>,
    ) -> Option<String> {
        let variable_path = format!("{path}_env");
        // An empty string is how templates leave a key out.
        let literal = literal.filter(|key| !key.is_empty());
        let from_environment = |path| matches!(self.report.origin(path), Origin::Variable(_));
        let use_variable = match (literal, variable) {
            (Some(_), Some(_)) if from_environment(path) == from_environment(&variable_path) => {
                self.report
                    .error(path, format!("set this or `{variable_path}`, not both"));
                return None;
            }
            (Some(_), Some(_)) => from_environment(&variable_path),
            (_, variable) => variable.is_some(),
        };
        if use_variable {
            self.variable(&variable_path, variable?)
        } else {
            literal
                .inspect(|key| self.check_secret(path, key))
                .map(str::to_owned)
        }
    }

    /// The value of the variable that the key at `path` names.
    pub(super) fn variable(&mut self, path: &str, name: &str) -> Option<String> {
        let value = self.sources.variable(name);
        let looks_like_a_name = name.len() <= 64
            && name
                .chars()
                .all(|c| matches!(c, 'A'..='Z' | '0'..='9' | '_'));
        match value {
            Some(value) if path != "server.api_keys_env" => self.check_secret(path, value),
            Some(_) => {}
            None if looks_like_a_name => {
                self.report.error(
                    path,
                    format!("the environment variable {name} is not set, or is empty"),
                );
            }
            // It may be the key itself, pasted in the wrong place.
            None => self.report.error(
                path,
                "no such environment variable is set; give its name, such as API_KEY",
            ),
        }
        value.map(str::to_owned)
    }

    fn check_secret(&mut self, path: &str, secret: &str) {
        if secret.starts_with("${") {
            self.report.error(
                path,
                "`${…}` is not expanded; name the variable in the key that ends in `_env`",
            );
        } else if secret.is_empty()
            || secret
                .chars()
                .any(|c| !c.is_ascii() || c.is_ascii_control())
        {
            self.report.error(
                path,
                "a key must be one line of printable ASCII, and not empty",
            );
        }
    }

    /// Puts each decider's key in place of its variable. Unless `required`, an unset variable is
    /// left for later.
    pub(super) fn decider_keys(
        &mut self,
        mut next: Option<&mut DeciderRef>,
        block: &str,
        required: bool,
    ) {
        let mut path = format!("{block}.decider");
        while let Some(DeciderRef::Inline(decider)) = next {
            if let Some(name) = decider
                .api_key_env
                .take_if(|name| required || self.sources.variable(name).is_some())
            {
                decider.api_key = self.variable(&format!("{path}.api_key_env"), &name);
            }
            path.push_str(".fallback");
            next = decider.fallback.as_mut();
        }
    }
}
