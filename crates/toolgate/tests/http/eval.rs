//! `toolgate eval` and `toolgate init`.

/// The JSON report of a run that must succeed.
macro_rules! report {
    ($output:expr) => {{
        let output = $output;
        assert_eq!(output.code, 0, "{}", output.stderr);
        serde_json::from_str::<serde_json::Value>(&output.stdout).unwrap()
    }};
}

macro_rules! assert_fails {
    ($output:expr, $cause:expr) => {{
        let (output, cause) = ($output, $cause);
        assert!(
            output.code != 0 && output.stderr.contains(cause),
            "expected {cause:?} in: {}",
            output.stderr
        );
        assert_eq!(output.stdout, "");
    }};
}

mod calls;
mod files;
mod init;
mod measures;
mod real_model;
mod ways;

use serde_json::{Value, json};

fn lines(rows: &[Value]) -> String {
    rows.iter().map(|row| format!("{row}\n")).collect()
}

fn user(text: &str) -> Value {
    json!({"role": "user", "content": text})
}
