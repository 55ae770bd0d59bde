//! The OpenAI SDK and a real SmolLM3, through a gateway that `toolgate init` has configured.

use crate::support::{Gateway, run_cli};

#[tokio::test]
#[ignore = "needs SmolLM3 served at TOOLGATE_TEST_MODEL_URL, \
    and a Python (TOOLGATE_TEST_PYTHON) with openai"]
async fn real_model_lists_files_with_bash_and_answers_from_the_result() {
    let url = std::env::var("TOOLGATE_TEST_MODEL_URL").expect("TOOLGATE_TEST_MODEL_URL");
    let config = run_cli(&["init", "--upstream", &url, "--output", "-"], "").await;
    assert_eq!(config.code, 0, "{}", config.stderr);
    let gateway = Gateway::builder().start(&config.stdout).await;

    let mut python = tokio::process::Command::new(
        std::env::var("TOOLGATE_TEST_PYTHON").unwrap_or("python3".into()),
    );
    python
        .args([
            "-c",
            include_str!("real_model.py"),
            &format!("{}/v1", gateway.origin),
        ])
        .kill_on_drop(true);
    assert!(python.status().await.unwrap().success());
}
