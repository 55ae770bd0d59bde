//! What the encoder makes of results, and that a reader can get every one of them back.
#![expect(clippy::unwrap_used, reason = "a test fails by panicking")]

mod reader;
mod round_trip;

use toolgate_results::{Call, Encoder, Settings};

const HIGH: Settings = Settings {
    minifies: true,
    encodes: true,
    refers: true,
    thins: false,
};
const MAX: Settings = Settings {
    thins: true,
    ..HIGH
};

const READ: (&str, &str) = ("Read", r#"{"file_path":"/app/src/shop.py"}"#);
const BUILD: (&str, &str) = ("Bash", r#"{"command":"make all"}"#);

/// What the model is shown of each result.
fn shown(settings: Settings, results: &[((&str, &str), &str)]) -> Vec<String> {
    let mut encoder = Encoder::new(settings);
    let mut encode = |&((name, arguments), text): &((&str, &str), &str)| {
        let call = Call {
            name,
            arguments,
            is_core: !name.starts_with("mcp"),
        };
        encoder
            .encode(&call, text, false)
            .text
            .unwrap_or(text.to_owned())
    };
    results.iter().map(&mut encode).collect()
}

fn source(lines: std::ops::Range<usize>) -> Vec<String> {
    lines
        .map(|n| format!("\t  total_{n} = price_{n} * count  # step"))
        .collect()
}

fn numbered(lines: &[String]) -> String {
    let lines = (1..)
        .zip(lines)
        .map(|(number, line)| format!("{number:6}→{line}"));
    lines.collect::<Vec<_>>().join("\n")
}

#[test]
fn a_file_that_is_read_again_shows_what_changed_and_says_where_the_rest_is() {
    let before = source(0..30);
    let mut after = before.clone();
    after.insert(10, "    added = True".to_owned());
    let shown = shown(
        HIGH,
        &[(READ, &numbered(&before)), (READ, &numbered(&after))],
    );
    assert_eq!(shown[0], numbered(&before));
    let of = "of the earlier result of Read /app/src/shop.py]";
    let expected = [
        format!("     1→{}", before[0]),
        format!("[8 lines omitted, the same as lines 2-9 {of}"),
        format!("    10→{}", before[9]),
        "    11→    added = True".to_owned(),
        format!("    12→{}", before[10]),
        format!("[18 lines omitted, the same as lines 12-29 {of}"),
        format!("    31→{}", before[29]),
    ];
    assert_eq!(shown[1], expected.join("\n"));
}

#[test]
fn a_read_after_a_failed_edit_is_whole() {
    let file = numbered(&source(0..30));
    let patch = ("exec", r#"{"cmd":"apply_patch <<EOF"}"#);
    let check = ("exec", r#"{"cmd":"python3 src/shop.py"}"#);
    for (call, result, is_whole) in [
        (("Edit", "{}"), "String to replace not found in file.", true),
        (("str_replace", "{}"), "Error: no match", true),
        (patch, "Process exited with code 1\nOutput:\nbad hunk", true),
        (check, "Traceback (most recent call last):", true),
        (("edit", "{}"), "Two places fit. Give more lines.", true),
        (("edit", "{}"), "Nothing was updated: no such text", true),
        (("Edit", "{}"), "Updated, so no need to look.", false),
        (("Edit", "{}"), "The file has been updated.", false),
        (BUILD, "Exit code 2\nno rule", false),
    ] {
        let shown = shown(HIGH, &[(READ, &file), (call, result), (READ, &file)]);
        assert_eq!(shown[2] == file, is_whole, "{result}");
    }
}

#[test]
fn a_model_that_asks_again_after_a_reference_gets_the_text() {
    let file = numbered(&source(0..30));
    let shown = shown(HIGH, &[(READ, &file), (READ, &file), (READ, &file)]);
    assert!(shown[1].contains("omitted") && shown[2] == file);
}

#[test]
fn nothing_refers_to_a_result_that_is_not_shown() {
    let call = Call {
        name: READ.0,
        arguments: READ.1,
        is_core: true,
    };
    let mut encoder = Encoder::new(HIGH);
    encoder.skip_hidden(&call);
    assert_eq!(
        encoder.encode(&call, &numbered(&source(0..30)), false).text,
        None
    );
}

#[test]
fn errors_stay_whole() {
    let log = format!("\x1b[31mbuilding\x1b[0m\n{}", source(0..30).join("\n"));
    let failed = format!("{log}\nexit status 1");
    assert_eq!(shown(MAX, &[(BUILD, &log), (BUILD, &failed)])[1], failed);
    for tally in [
        "# pass 2\n# fail 1",
        "1 failed, 2 passed in 0.1s",
        "FAIL\tshop",
    ] {
        let failed = format!("{log}\n{tally}");
        assert_eq!(shown(MAX, &[(BUILD, &log), (BUILD, &failed)])[1], failed);
    }
    let call = Call {
        name: BUILD.0,
        arguments: BUILD.1,
        is_core: true,
    };
    assert_eq!(Encoder::new(MAX).encode(&call, &log, true).text, None);
}

#[test]
fn a_terminal_s_codes_and_redrawn_lines_go() {
    for (written, expected) in [
        (
            "\x1b[1;32mok\x1b[0m 3 tests\r\n\x1b[?25hdone\r\n",
            "ok 3 tests\r\ndone\r\n",
        ),
        (
            "Fetching  5%\rFetching 60%\rFetching 100%, done.\nnext",
            "Fetching 100%, done.\nnext",
        ),
        ("[1/2] cc a.c\r\x1b[K[2/2] link\n", "[2/2] link\n"),
        ("top\n⠋ a\n⠙ b\n\x1b[2A\x1b[Jready", "top\nready"),
        (
            "top\nwaiting\n\x1b[2K\x1b[1A\x1b[2K\x1b[Gready",
            "top\nready",
        ),
        // These are not drawn over in full, or are an old file's line ends.
        ("alpha\rbeta\rgamma", "alpha\rbeta\rgamma"),
        (
            "Counting 100%\rwarning: slow disk",
            "Counting 100%\rwarning: slow disk",
        ),
        (
            "\x1b]8;;https://a.example\x07a\x1b]8;;\x07",
            "\x1b]8;;https://a.example\x07a\x1b]8;;\x07",
        ),
    ] {
        assert_eq!(shown(HIGH, &[(BUILD, written)]), [expected]);
    }
}

#[test]
fn what_only_looks_like_progress_colour_or_a_search_stays() {
    for (call, text) in [
        (
            BUILD,
            "OBX|1|BP||190/120|H\rOBX|2|O2||88%|L\rOBX|3|HR||72|N",
        ),
        (BUILD, "1/2/2027,120.50\r1/3/2027,99.00"),
        (BUILD, "Disk root 91%\rDisk home 12%"),
        (
            BUILD,
            "@@ -1 +1 @@\nwait = \x1b[31m30\x1b[m\x1b[32m60\x1b[m",
        ),
        (BUILD, "linux-5.15.0-91-generic\nlinux-5.15.0-94-generic"),
        (("Grep", r#"{"pattern":"RED"}"#), "1:RED=\"\x1b[31m\""),
    ] {
        assert_eq!(shown(HIGH, &[(call, text)]), [text]);
    }
}

#[test]
fn a_file_keeps_its_codes_its_paths_and_its_json() {
    let golden = "\x1b[31mred\x1b[0m\nsrc/a.rs:1:x\nsrc/a.rs:2:y";
    let json = "{\n  \"a\": 1\n}";
    for call in [
        READ,
        ("Bash", r#"{"command":"cd out && cat golden.out"}"#),
        ("exec", r#"{"cmd":["bash","-lc","sed -n 1,9p golden.out"]}"#),
        ("mcp__disk__get_file_contents", r#"{"name":"golden"}"#),
        ("", ""),
    ] {
        assert_eq!(shown(MAX, &[(call, golden), (call, json)]), [golden, json]);
    }
    assert_eq!(
        shown(HIGH, &[(("mcp__crm__list_leads", "{}"), json)]),
        [r#"{"a":1}"#]
    );
}

#[test]
fn a_search_names_each_file_once() {
    let found = "lib/2024-01-02.md-7-  before\nlib/2024-01-02.md:8:\tx\n--\nlib/2024-01-02.md:30:x\nb.go:1:x";
    let expected = "lib/2024-01-02.md:\n7-  before\n8:\tx\n--\n30:x\nb.go:1:x";
    assert_eq!(shown(HIGH, &[(("Grep", "{}"), found)]), [expected]);
    // An agent may shorten the paths of the matches alone.
    let mixed = "/app/b.go-1-x\n/app/b.go-2-y\nb.go:3:z";
    assert_eq!(
        shown(HIGH, &[(("Grep", "{}"), mixed)]),
        ["/app/b.go:\n1-x\n2-y\nb.go:3:z"]
    );
}

#[test]
fn line_numbers_are_thinned_and_a_table_s_ids_are_not() {
    let lines = source(0..25);
    let thinned = &shown(MAX, &[(READ, &numbered(&lines))])[0];
    let numbers = thinned
        .lines()
        .filter_map(|line| line.split_once('→')?.0.trim().parse().ok());
    assert_eq!(numbers.collect::<Vec<u32>>(), [1, 10, 20, 25]);
    assert!(thinned.lines().any(|line| line == lines[4]));

    let table: String = (1..30).map(|id| format!("{id}\tname {id}\n")).collect();
    for call in [
        ("Bash", r#"{"command":"psql -At"}"#),
        ("Read", r#"{"path":"ids.tsv"}"#),
    ] {
        assert_eq!(shown(MAX, &[(call, &table)]), [table.as_str()]);
    }
    let dump = format!("COPY guests FROM stdin;\n{table}");
    assert_eq!(shown(MAX, &[(READ, &dump)]), [dump.as_str()]);
}
