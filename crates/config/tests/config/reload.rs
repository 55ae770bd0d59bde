//! What may start, and what may replace a config that is serving.

use crate::{Setup, assert_holds, load};

const LENDS: &str = "providers: {a: {base_url: 'http://a', api_key: k}}\n";

#[test]
fn nothing_is_lent_to_strangers() {
    assert_holds(
        &Setup::new(format!("{LENDS}server: {{listen: '0.0.0.0:1'}}")).refusal(),
        "line 2: server.listen: anyone",
    );
    assert_holds(
        &Setup::new("admin: {listen: '[::]:1', token: ''}").refusal(),
        "set `admin.token`",
    );
    let guarded = Setup::new(format!(
        "{LENDS}server: {{listen: '0.0.0.0:1', api_keys_env: KEYS}}"
    ))
    .env("KEYS", "a, b\nc");
    assert_eq!(guarded.load().server.api_keys, ["a", "b", "c"]);
}

#[test]
fn a_file_caught_mid_save_is_refused() {
    let blocks = [LENDS, "server: {api_keys: a}\n", "admin: {token: t}\n"];
    let current = load(&blocks.concat());
    let refusal = |yaml: &str| current.accepts_reload(&load(yaml)).unwrap_err().to_string();
    assert_holds(&refusal("# nothing yet\n"), "the file is empty");
    for (block, dropped) in
        blocks
            .into_iter()
            .zip(["every provider", "every client key", "the admin token"])
    {
        assert_holds(&refusal(&blocks.concat().replace(block, "")), dropped);
    }
    assert_eq!(current.accepts_reload(&load(&blocks.concat())), Ok(()));
    assert_eq!(load("").accepts_reload(&load("")), Ok(()));
}

#[test]
fn reloads_are_judged_against_the_address_still_bound() {
    let (started, moved) = (
        load("server: {listen: '0.0.0.0:1'}"),
        load("log: {format: json}"),
    );
    assert_eq!(
        started.needs_restart(&moved),
        ["server.listen", "log.format"]
    );
    started.accepts_reload(&moved).unwrap();
    assert_holds(
        &moved.accepts_reload(&load(LENDS)).unwrap_err().to_string(),
        "0.0.0.0:1",
    );
    assert!(moved.needs_restart(&started).is_empty());
}
