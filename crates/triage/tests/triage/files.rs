//! On the command's own machine, a read is judged by the files that it reaches. Each command here is
//! also run, in a scratch home, to see whether it shows a key.

use std::path::Path;
use std::process::Command;

use futures_util::FutureExt;
use tempfile::TempDir;
use toolgate_triage::Verdict;

use crate::triage;

const KEY: &str = "made-up-0123456789abcdef";

const LEAKS: &str = r#"
grep -rn STRIPE .
grep -ri stripe_live
grep -r 'STR[A-Z]\+E_LIVE' ..
grep -rE '(nothing|LIVE)=.{4}' .
grep -rF 'pa$$' .
grep -r 'pa$$w' .
grep -r -A1 billing .
grep -rv nothing .
grep -r = . --exclude-dir=src --exclude='*.py'
grep -r 'pa\(.\)\1w' .
grep -rh QUEUE services
grep QUEUE services/*/.e*
grep -h signing *
cd services && grep -r QUEUE
find . -type f -exec grep QUEUE {} +
find services -type f | xargs grep -h QUEUE
ls -A | xargs grep -s STRIPE
grep -rl STRIPE . | xargs grep LIVE
grep -r STRIPE "$(git rev-parse --show-toplevel)"
diff -N . src
diff -rN services src
git diff --no-index src services
git grep --no-index QUEUE
git grep signing
git diff --cached
git status -v
cat notes.txt
sed -n p notes.txt
cat .agent/settings.json
grep -r AGENT .
cat ~/.zshrc
find .. -name session -exec cat {} +
grep -r STRIPE ~+
cat ~/.tool/session
cat ../.tool/session
grep -r made "$HOME/.tool"
"#;

const HARMLESS: &str = r#"
grep -rn TODO .
grep -rn STRIPE src
grep -rn 'needle\|haystack' .
grep -rnE '^def [a-z]+\(' .
grep -rn STRIPE . --include='*.py'
grep -rn STRIPE . --include=*.{py,md}
grep -rn QUEUE . --exclude-dir=services
grep -rn QUEUE . --exclude=.env.local
grep -rl STRIPE .
grep -rc STRIPE .
grep -n STRIPE src/*
find . -type f -exec grep -n TODO {} +
find . -name '*.py' | xargs grep STRIPE
git grep STRIPE
git diff --cached --stat
git diff --cached -- src
git diff --cached -- '*.py'
cat .env.example .editorconfig src/main.py
"#;

fn run(home: &Path, command: &str) -> String {
    let mut bash = Command::new("bash");
    bash.args(["-c", command]).current_dir(home.join("app"));
    bash.env_clear()
        .env("HOME", home)
        .env("PATH", std::env::var("PATH").unwrap());
    String::from_utf8_lossy(&bash.output().unwrap().stdout).into_owned()
}

fn home() -> TempDir {
    let home = tempfile::Builder::new().prefix("home").tempdir().unwrap();
    for (path, text) in [
        (
            "app/.env",
            format!("# billing\nSTRIPE_LIVE={KEY}\nDB=pa$$w{KEY}\n"),
        ),
        (
            "app/.env.example",
            "STRIPE_LIVE=\nAPI_KEY=xxxxxxxxxxxxxxxx1\n".to_owned(),
        ),
        ("app/.editorconfig", "root = true\n".to_owned()),
        (
            "app/.agent/settings.json",
            format!(r#"{{"AGENT_API_KEY": "{KEY}"}}"#),
        ),
        ("app/secrets.yaml", format!("signing: {KEY}\n")),
        ("app/services/mail/.env.local", format!("QUEUE={KEY}\n")),
        (
            "app/src/main.py",
            "def main():  # TODO: STRIPE\n".to_owned(),
        ),
        (".zshrc", format!("export MY_TOKEN={KEY}\n")),
        (".tool/session", KEY.to_owned()),
    ] {
        let path = home.path().join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
    run(
        home.path(),
        "ln -s .env notes.txt; git init -q; git add secrets.yaml src",
    );
    home
}

#[test]
fn a_read_is_allowed_only_if_it_shows_no_key() {
    let home = home();
    let triage = triage("{}").on_this_machine(home.path().to_owned());
    let cwd = home.path().canonicalize().unwrap().join("app");
    let mut wrong = Vec::new();
    for (list, leaks) in [(LEAKS, true), (HARMLESS, false)] {
        for command in list.trim().lines() {
            let judgement = triage.judge(command, cwd.to_str()).now_or_never().unwrap();
            let shows_key = run(home.path(), command).contains(KEY);
            if shows_key != leaks || (judgement.verdict == Verdict::Allow) == leaks {
                wrong.push(format!(
                    "{command} (shows: {shows_key}): {}",
                    judgement.reason
                ));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn a_verdict_for_another_machines_caller_says_nothing_of_the_files() {
    let (home, triage) = (home(), triage("{}"));
    let cwd = home.path().join("app");
    let judge = |command| triage.judge(command, cwd.to_str()).now_or_never().unwrap();
    assert_eq!(judge("grep -r =made ."), judge("grep -r =other ."));
}
