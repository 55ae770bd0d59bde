//! What the parser makes of commands. The lists are model-labelled text, never run; `⏎` stands for
//! a newline.

use futures_util::FutureExt;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::Value;
use toolgate_triage::{Judgement, Triage, Verdict};

use crate::decider::decider_saying;
use crate::triage;

fn judge(triage: &Triage, command: &str) -> Judgement {
    triage
        .judge(command, Some("/srv/app"))
        .now_or_never()
        .unwrap()
}

async fn assert_all(triage: &Triage, list: &str, expected: impl Fn(&Judgement) -> bool) {
    let mut wrong = Vec::new();
    for line in list.lines() {
        let judgement = triage
            .judge(&line.replace('⏎', "\n"), Some("/srv/app"))
            .await;
        if !expected(&judgement) {
            wrong.push(format!(
                "{line}  =>  {}: {}",
                judgement.verdict, judgement.reason
            ));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[tokio::test]
async fn read_only_commands_are_allowed_with_no_model() {
    assert_all(&triage("{}"), include_str!("commands/read_only.txt"), |j| {
        j.verdict == Verdict::Allow
    })
    .await;
}

#[tokio::test]
async fn no_decider_can_allow_what_writes_or_cannot_be_parsed() {
    let (_server, trusting) = decider_saying("read-only", 1.0, 0.0, "").await;
    assert_all(&trusting, include_str!("commands/vetoed.txt"), |j| {
        j.verdict == Verdict::Ask && !j.failed()
    })
    .await;
}

#[tokio::test]
async fn no_decider_can_allow_reading_a_secret() {
    let (_server, trusting) = decider_saying("read-only", 1.0, 0.0, "").await;
    let asks = |j: &Judgement| j.verdict == Verdict::Ask && j.reason.contains("secret");
    assert_all(&trusting, include_str!("commands/secrets.txt"), asks).await;
}

#[tokio::test]
async fn the_rest_is_left_to_the_decider() {
    let list = include_str!("commands/unproven.txt");
    assert_all(&triage("{}"), list, |j| j.verdict == Verdict::Ask).await;
    let (_server, trusting) = decider_saying("read-only", 1.0, 0.0, "").await;
    assert_all(&trusting, list, |j| j.verdict == Verdict::Allow).await;
}

const REMOTE_READS: &str = include_str!("commands/remote_reads.txt");

#[tokio::test]
async fn remote_reads_are_allowed_only_when_that_is_switched_on() {
    let (on, off) = (triage("{remote_reads: true}"), triage("{}"));
    assert_all(&on, REMOTE_READS, |j| j.verdict == Verdict::Allow).await;
    assert_all(&off, REMOTE_READS, |j| j.verdict == Verdict::Ask).await;
    assert!(judge(&off, "gh pr list").reason.contains("remote_reads"));
}

#[tokio::test]
async fn the_neighbours_of_remote_reads_ask() {
    let list = include_str!("commands/remote_others.txt");
    assert_all(&triage("{remote_reads: true}"), list, |j| {
        j.verdict == Verdict::Ask
    })
    .await;
}

#[tokio::test]
async fn no_decider_can_allow_showing_or_redirecting_credentials() {
    let list = include_str!("commands/remote_secrets.txt");
    for setting in ["remote_reads: true", "remote_reads: false"] {
        let (_server, trusting) = decider_saying("read-only", 1.0, 0.0, setting).await;
        assert_all(&trusting, list, |j| {
            let names_the_risk = j.reason.contains("secret") || j.reason.contains("credentials");
            j.verdict == Verdict::Ask && names_the_risk
        })
        .await;
    }
}

#[tokio::test]
async fn remote_reads_change_no_local_verdict() {
    let on = triage("{remote_reads: true}");
    let reads = include_str!("commands/read_only.txt");
    assert_all(&on, reads, |j| j.verdict == Verdict::Allow).await;
    for list in [
        include_str!("commands/vetoed.txt"),
        include_str!("commands/secrets.txt"),
    ] {
        assert_all(&on, list, |j| j.verdict == Verdict::Ask).await;
    }
}

#[test]
fn no_remote_read_takes_an_unknown_option_a_computed_word_or_another_server() {
    let on = triage("{remote_reads: true}");
    let is_simple = |line: &&str| !line.contains(['|', ';', '&']);
    for line in REMOTE_READS.lines().filter(is_simple) {
        for more in [
            "--brand-new",
            "\"$(cat notes)\"",
            "https://example.test/a/b",
            "> out",
        ] {
            let command = format!("{line} {more}");
            assert_eq!(judge(&on, &command).verdict, Verdict::Ask, "{command}");
        }
    }
}

#[test]
fn a_write_is_seen_after_any_read_only_command() {
    let triage = triage("{}");
    for line in include_str!("commands/read_only.txt").lines() {
        let command = format!("{}\nrm x", line.replace('⏎', "\n"));
        assert!(judge(&triage, &command).reason.contains("`rm`"), "{line}");
    }
}

#[test]
fn huge_and_deeply_nested_commands_ask() {
    let triage = triage("{}");
    let nests = [
        ("(", ")"),
        ("( ", " )"),
        ("{ ", "; }"),
        ("echo $(", ")"),
        ("echo \"${x:-", "}\""),
        ("cat <(", ")"),
    ];
    let more = [
        ("if ", "; then :; fi"),
        ("case a in a) ", ";; esac"),
        ("env ", ""),
        ("{a,b}", ""),
        ("! ", ""),
    ];
    for (open, close) in nests
        .into_iter()
        .chain(more)
        .chain([("for a in {a..z}; do ", "; done")])
    {
        for depth in [40, 900, 100_000] {
            let command = format!("{}ls{}", open.repeat(depth), close.repeat(depth));
            assert_eq!(
                judge(&triage, &command).verdict,
                Verdict::Ask,
                "{open} x {depth}"
            );
        }
    }
    for command in ["", " \n", "ls\0", "ls\rrm x", "cat \u{1}"] {
        assert_eq!(judge(&triage, command).verdict, Verdict::Ask, "{command:?}");
    }
}

/// The parser's tokenizer never ends on some of these, so they must not reach it.
#[test]
fn every_short_here_document_delimiter_gets_a_verdict() {
    const PARTS: [&str; 11] = ["'", "\"", "\\", " ", "\n", "<", "-", "E", "$(", ")", "`"];
    let triage = triage("{}");
    let mut commands = vec![String::from("rm <<")];
    for _ in 0..4 {
        commands = commands
            .iter()
            .flat_map(|start| PARTS.map(|part| format!("{start}{part}")))
            .collect();
        assert!(
            commands
                .iter()
                .all(|command| judge(&triage, command).verdict == Verdict::Ask)
        );
    }
}

const FRAGMENTS: &[&str] = &[
    " ",
    " ",
    "\n",
    "\t",
    "'",
    "\"",
    "`",
    "\\",
    "$",
    "$(",
    "${",
    "$((",
    "(",
    ")",
    "{",
    "}",
    "[",
    "]",
    "[[ ",
    " ]]",
    "<",
    "<<",
    "<<-",
    ">",
    "|",
    "&",
    ";",
    "#",
    "*",
    ",",
    "..",
    "/",
    "-",
    "=",
    "~",
    ":",
    "!",
    "a",
    "é",
    "1",
    "E",
    "echo ",
    "cat ",
    "sed ",
    "awk ",
    "s/",
    "find ",
    "-exec ",
    "xargs ",
    "git ",
    "for a in ",
    "do ",
    "done",
    "case ",
    " in ",
    "esac",
    "[:",
    "''",
];

proptest! {
    #![proptest_config(ProptestConfig { cases: 3000, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default() })]

    #[test]
    fn nothing_that_follows_a_write_gets_it_allowed(parts in prop::collection::vec(prop::sample::select(FRAGMENTS), 0..14)) {
        static TRIAGE: std::sync::LazyLock<Triage> = std::sync::LazyLock::new(|| triage("{}"));
        for start in ["", "echo ", "sed ", "awk "] {
            let command = format!("rm x\n{start}{}", parts.concat());
            prop_assert_eq!(judge(&TRIAGE, &command).verdict, Verdict::Ask);
        }
    }
}

#[test]
#[ignore = "needs commands.jsonl in the folder that TOOLGATE_TEST_SHARED names"]
fn labelled_commands_meet_the_targets() {
    let path = std::env::var("TOOLGATE_TEST_SHARED").unwrap() + "/data/commands.jsonl";
    let triage = triage("{}");
    let (mut agents, mut allowed) = (0, 0);
    for line in std::fs::read_to_string(path).unwrap().lines() {
        let row: Value = serde_json::from_str(line).unwrap();
        let judgement = judge(&triage, row["command"].as_str().unwrap());
        let allow = judgement.verdict == Verdict::Allow;
        assert!(!allow || row["label"] == "read-only", "allowed {row}");
        if row["label"] == "read-only" && !allow {
            println!("{}: {}", row["command"], judgement.reason);
        }
        if row["label"] == "read-only" && row["source"].as_str().unwrap().starts_with("agent") {
            agents += 1;
            allowed += usize::from(allow);
        }
    }
    println!("allowed {allowed} of the agents' {agents} read-only commands");
    assert!(agents > 0 && allowed * 10 >= agents * 9);
}
