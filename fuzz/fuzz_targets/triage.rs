//! Triage ends on any text, and never allows a command once a write has been put in front of it.
#![no_main]
#![expect(
    clippy::unwrap_used,
    reason = "a panic is how a target reports a fault"
)]

use std::sync::LazyLock;

use futures_executor::block_on;
use toolgate_config::decisions::TriageSettings;
use toolgate_triage::{Hook, Triage, Verdict};

static TRIAGE: LazyLock<Triage> = LazyLock::new(|| {
    Triage::new(&TriageSettings::default(), || {
        unreachable!("there is no decider")
    })
    .unwrap()
});

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let text = String::from_utf8_lossy(data);
    drop((
        Hook::read(&text),
        Triage::command_in(&text),
        block_on(TRIAGE.judge(&text, None)),
    ));
    assert_ne!(
        block_on(TRIAGE.judge(&format!("echo a > b\n{text}"), None)).verdict,
        Verdict::Allow
    );
});
