//! Random sessions of reads, edits, searches and coloured output.

use fastrand::Rng;
use toolgate_results::{Call, Encoder};

use crate::{HIGH, MAX, reader::Reader};

fn line(random: &mut Rng) -> String {
    let indent = ["", "\t", "    ", "\t\t "][random.usize(..4)];
    let end = ["", "", "", " ", "\r"][random.usize(..5)];
    match random.usize(..12) {
        0 => String::new(),
        1 => format!("{indent}}}"),
        2 => format!("{indent}return nil, problem"),
        3 => format!("{indent}größe → {} 値{end}", random.u8(..)),
        _ => format!(
            "{indent}value_{} = compute({}){end}",
            random.u16(..),
            random.u8(..)
        ),
    }
}

/// The tool, its one argument, its result, and that result as a terminal shows it.
fn step(random: &mut Rng, files: &mut [Vec<String>]) -> (&'static str, String, String, String) {
    let which = random.usize(..files.len());
    let (path, file) = (format!("src/part-{which}.py"), &mut files[which]);
    for _ in 0..random.usize(..3) {
        let at = random.usize(..file.len() - 2);
        file.splice(at..at + random.usize(..2), [line(random), line(random)]);
    }
    let start = random.usize(..file.len() / 2);
    let lines = (start + 1..).zip(&file[start..random.usize(start..=file.len())]);
    let kind = random.usize(..7);
    let (mut written, mut shown) = (Vec::new(), Vec::new());
    for (n, text) in lines {
        let plain = match kind {
            0 => format!("{n:6}→{text}"),
            1 => format!("{n}\t{text}"),
            2 => format!("{n:05}| {text}"),
            3 if n % 23 == 0 => "--".to_owned(),
            3 if n % 17 == 0 => format!("{path}:{n}:{text}"),
            3 => format!("{path}-{n}-{text}"),
            4 => format!("{n}:{text}"),
            _ => text.clone(),
        };
        written.push(match (kind, random.usize(..4)) {
            (6, 0) => format!("\x1b[3{}m\x1b[1m{plain}", random.u8(..8)),
            (6, 1) => format!("{}% done\r\x1b[K{plain}", random.u8(..100)),
            _ => plain.clone(),
        });
        shown.push(plain);
    }
    let (name, argument) = match kind {
        0..=2 => ("Read", path),
        3 | 4 => ("Grep", "value".to_owned()),
        5 => ("Bash", format!("cat {path}")),
        _ => ("Bash", "make".to_owned()),
    };
    (name, argument, written.join("\n"), shown.join("\n"))
}

#[test]
fn every_encoding_decodes_to_its_result() {
    let (mut random, mut all) = (Rng::with_seed(26), String::new());
    for session in 0..60 {
        let settings = [HIGH, MAX][session % 2];
        let (mut encoder, mut reader, mut seen) =
            (Encoder::new(settings), Reader::default(), Vec::new());
        let file = |_| (0..80).map(|_| line(&mut random)).collect();
        let mut files: Vec<Vec<String>> = (0..2).map(file).collect();
        for _ in 0..14 {
            let (name, argument, written, expected) = step(&mut random, &mut files);
            let arguments = serde_json::json!({"what": argument}).to_string();
            let call = Call {
                name,
                arguments: &arguments,
                is_core: true,
            };
            let encoded = encoder.encode(&call, &written, false);

            // A later request steps over the earlier results, and must make the same of this one.
            let mut later = Encoder::new(settings);
            seen.iter().cloned().for_each(|seen| later.skip(seen));
            assert_eq!(later.encode(&call, &written, false).text, encoded.text);
            seen.push(encoded.seen);

            let shown = encoded.text.unwrap_or(written);
            assert_eq!(
                reader.read(&format!("{name} {argument}"), &shown),
                expected,
                "{shown}"
            );
            all.push_str(&shown);
        }
    }
    for form in [
        "the same as lines",
        "between these two",
        "in result 2 of",
        "tenth line",
        ".py:\n",
    ] {
        assert!(all.matches(form).count() >= 5, "too few of {form:?}");
    }
}
