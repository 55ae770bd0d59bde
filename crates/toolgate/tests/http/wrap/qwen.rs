use super::*;
use crate::support::string;

const SYSTEM_SETTINGS: &str = "QWEN_CODE_SYSTEM_SETTINGS_PATH";

#[tokio::test]
async fn a_base_url_in_its_dotenv_file_is_followed() {
    let upstream = Upstream::start().await;
    let dotenv = format!(
        "OPENAI_API_KEY=k\nOPENAI_BASE_URL=\"{}/dotenv\"",
        upstream.origin()
    );
    let home = home().file(".qwen/.env", dotenv);
    let wrapped = Wrapped::start(&home, "./qwen").await;
    let url = &wrapped.variables["OPENAI_BASE_URL"];
    assert_eq!(
        path_of(url, Api::Chat, &upstream).await,
        "/dotenv/chat/completions"
    );
    assert_eq!(wrapped.variable(SYSTEM_SETTINGS), None);
}

#[tokio::test]
async fn its_model_providers_are_replaced_in_a_copy_of_the_system_settings() {
    let upstream = Upstream::start().await;
    let entry = |path: &str| json!({"id": "m", "envKey": "K", "baseUrl": format!("{}/{path}", upstream.origin())});
    let user = json!({
        "security": {"auth": {"selectedType": "openai"}},
        "model": {"name": "m", "baseUrl": entry("second")["baseUrl"]},
        "modelProviders": {"openai": [entry("first"), entry("second")], "anthropic": [entry("claude")], "gemini": [entry("own")]},
    });
    let home = home()
        .file(".qwen/settings.json", user.to_string())
        .file("system.json", r#"{"tools": {"exclude": ["web_fetch"]}}"#)
        .env(SYSTEM_SETTINGS, "system.json");
    let wrapped = Wrapped::start(&home, "./qwen").await;
    let system = read_json(&wrapped.variables[SYSTEM_SETTINGS]);
    let providers = &system["modelProviders"];
    assert_eq!(system["tools"]["exclude"][0], "web_fetch");
    assert_eq!(
        system["model"]["baseUrl"],
        providers["openai"][1]["baseUrl"]
    );
    assert_eq!(providers["gemini"][0], entry("own"));
    let url = string(&providers["openai"][0]["baseUrl"]);
    assert_eq!(
        path_of(url, Api::Chat, &upstream).await,
        "/first/chat/completions"
    );
    let url = format!("{}/v1", string(&providers["anthropic"][0]["baseUrl"]));
    assert_eq!(
        path_of(&url, Api::Messages, &upstream).await,
        "/claude/v1/messages"
    );
}

#[tokio::test]
async fn a_folder_that_it_does_not_trust_does_not_choose_the_upstream() {
    let upstream = Upstream::start().await;
    let settings = json!({"security": {"folderTrust": {"enabled": true}, "auth": {"selectedType": "openai", "baseUrl": upstream.url()}}});
    let project =
        json!({"security": {"auth": {"baseUrl": format!("{}/project", upstream.origin())}}});
    let home = home()
        .env("QWEN_HOME", "user")
        .file("user/settings.json", settings.to_string())
        .file(".qwen/settings.json", project.to_string());
    let folder = home.path("").canonicalize().unwrap();
    for (rule, path) in [
        ("DO_NOT_TRUST", "/v1/chat/completions"),
        ("TRUST_FOLDER", "/project/chat/completions"),
    ] {
        std::fs::write(
            home.path("user/trustedFolders.json"),
            json!({folder.to_str().unwrap(): rule}).to_string(),
        )
        .unwrap();
        let wrapped = Wrapped::start(&home, "./qwen").await;
        assert_eq!(
            path_of(&wrapped.variables["OPENAI_BASE_URL"], Api::Chat, &upstream).await,
            path
        );
    }
}

#[tokio::test]
async fn another_sign_in_is_refused_unless_a_server_is_given() {
    let upstream = local_server(&["coder"], &[Api::Chat]).await;
    let settings = json!({"security": {"auth": {"selectedType": "qwen-oauth"}}});
    let home = home()
        .upstream(&upstream)
        .file(".qwen/settings.json", settings.to_string());
    assert!(refusal(&home, "./qwen").await.contains("\"qwen-oauth\""));

    let wrapped = Wrapped::start(&home, "-u {upstream} ./qwen").await;
    let system = read_json(&wrapped.variables[SYSTEM_SETTINGS]);
    assert_eq!(system["security"]["auth"]["selectedType"], "openai");
    assert_eq!(system["model"]["name"], "coder");
    let url = string(&system["modelProviders"]["openai"][0]["baseUrl"]);
    assert_eq!(
        path_of(url, Api::Chat, &upstream).await,
        "/v1/chat/completions"
    );
}

#[tokio::test]
async fn the_users_dotenv_file_is_followed_beside_the_projects() {
    let upstream = Upstream::start().await;
    let home = home()
        .env("QWEN_HOME", "user")
        .file("user/.env", "OPENAI_API_KEY=k")
        .file(".env", format!("OPENAI_BASE_URL={}", upstream.url()));
    let wrapped = Wrapped::start(&home, "./qwen").await;
    let url = &wrapped.variables["OPENAI_BASE_URL"];
    assert_eq!(
        path_of(url, Api::Chat, &upstream).await,
        "/v1/chat/completions"
    );
}

#[tokio::test]
async fn a_url_of_ours_that_it_saved_is_put_back_and_no_other_byte_changes() {
    let upstream = local_server(&["m"], &[Api::Chat]).await;
    let own = json!({"security": {"auth": {"selectedType": "openai"}}, "modelProviders": {"openai": [{"id": "m", "baseUrl": upstream.url()}]}});
    let saved = |url: &str| format!("// mine\n{{ \"model\": {{\"baseUrl\":  \"{url}\"}} }}");
    for line in ["./qwen", "-u {upstream} ./qwen"] {
        let home = home().upstream(&upstream).env("QWEN_HOME", "user");
        let home = home
            .file("user/settings.json", own.to_string())
            .file(".qwen/.keep", "");
        std::os::unix::fs::symlink("../linked.json", home.path(".qwen/settings.json")).unwrap();
        let wrapped = Wrapped::start(&home, line).await;
        let system = read_json(&wrapped.variables[SYSTEM_SETTINGS]);
        let ours = string(&system["modelProviders"]["openai"][0]["baseUrl"]);
        let files = ["user/settings.json", "linked.json"].map(|it| home.path(it));
        files
            .iter()
            .for_each(|it| std::fs::write(it, saved(ours)).unwrap());
        wrapped.finish().await;
        for file in files {
            assert_eq!(
                std::fs::read_to_string(file).unwrap(),
                saved(&upstream.url())
            );
        }
        assert!(home.path(".qwen/settings.json").is_symlink());
    }
}
