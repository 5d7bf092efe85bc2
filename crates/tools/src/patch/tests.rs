use std::path::Path;

use fastrand::Rng;

use super::hunks;
use super::parse::{Action, parse};
use crate::document::Document;

fn apply(before: &str, body: &str) -> Result<String, String> {
    let patch = format!("*** Begin Patch\n*** Update File: f\n{body}*** End Patch");
    let Some((_, Action::Update { hunks, .. })) = parse(&patch)?.into_iter().next() else {
        unreachable!();
    };
    let document = Document::parse(before.as_bytes(), Path::new("f"))?;
    let (lines, _) = hunks::apply(&document.lines, &hunks)?;
    Ok(String::from_utf8(document.render_with(&lines)).unwrap())
}

/// A file of distinct lines, a patch that touches some, and the file that should result.
fn random_edit(rng: &mut Rng) -> [String; 3] {
    let mark = rng.choice(["", "\u{feff}"]).unwrap();
    let ending = rng.choice(["\n", "\r\n"]).unwrap();
    let line = |rng: &mut Rng, id: String| {
        let starts = ["", "  ", "\t", "+", "-", "@@ ", "*** End Patch ", "é“"];
        format!("{}<{id}>", rng.choice(starts).unwrap())
    };
    let (mut before, mut after) = (mark.to_owned(), mark.to_owned());
    let (mut body, mut is_in_hunk) = (String::new(), false);
    for index in 0..rng.usize(1..20) {
        let old = line(rng, index.to_string());
        before.extend([old.as_str(), ending]);
        let role = rng.choice([None, Some(" "), Some("-")]).unwrap();
        if role != Some("-") {
            after.extend([old.as_str(), ending]);
        }
        if let Some(role) = role {
            body.extend([
                if is_in_hunk { "" } else { "@@\n" },
                role,
                old.as_str(),
                "\n",
            ]);
            for extra in 0..rng.usize(..3) {
                let new = line(rng, format!("{index}.{extra}"));
                body.extend(["+", new.as_str(), "\n"]);
                after.extend([new.as_str(), ending]);
            }
        }
        is_in_hunk = role.is_some();
    }
    [before, body, after]
}

#[test]
fn a_patch_makes_the_change_that_it_was_written_from() {
    let mut rng = Rng::with_seed(1);
    for _ in 0..2000 {
        let [before, body, after] = random_edit(&mut rng);
        assert_eq!(apply(&before, &body).as_ref(), Ok(&after), "{body}");
        assert_eq!(apply(&before, &body.replace('\n', "\r\n")), Ok(after));
    }
}

#[test]
fn one_wrong_character_in_an_old_line_fails_the_patch() {
    let mut rng = Rng::with_seed(2);
    for _ in 0..2000 {
        let [before, body, _] = random_edit(&mut rng);
        let old = body.lines().filter(|line| line.starts_with([' ', '-']));
        if let Some(line) = rng.choice(old.collect::<Vec<_>>()) {
            let wrong = body.replace(line, &line.replace('>', ")"));
            assert!(apply(&before, &wrong).unwrap_err().contains("has no line"));
        }
    }
}

#[test]
fn no_patch_panics_or_removes_a_line_that_it_does_not_name() {
    let pieces = [
        "@@",
        "@@ a",
        "@@ z",
        " a",
        "-a",
        "+a",
        " ",
        "-",
        "+",
        "",
        "b",
        "é",
        " keep",
        "***",
        "*** End of File",
        "*** Move to: g",
        "*** Delete File: g",
    ];
    let mut rng = Rng::with_seed(3);
    let mut applied = 0;
    for _ in 0..20_000 {
        let mut lines = |pieces: &[&str]| -> String {
            (0..rng.usize(..6))
                .flat_map(|_| [*rng.choice(pieces).unwrap(), "\n"])
                .collect()
        };
        let (before, body) = (lines(&["a", " a", "", "b", "keep"]), lines(&pieces));
        if let Ok(after) = apply(&before, &body) {
            applied += 1;
            assert_eq!(
                after.matches("keep").count(),
                before.matches("keep").count()
            );
        }
        let _ = parse(&body);
    }
    assert!(applied > 2000, "{applied}");
}

#[test]
fn a_hunk_goes_where_its_markers_say() {
    for (before, body, after) in [
        ("x\ny\nx\n", "-x\n+z\n*** End of File\n", "x\ny\nz\n"),
        ("x\n", "+z\n*** End of File\n", "x\nz\n"),
        ("f\nx\ng\nx\n", "@@ g\n-x\n", "f\nx\ng\n"),
        ("f\nx\ng\nx\n", "@@ g\n g\n-x\n", "f\nx\ng\n"),
        ("f\nx\ng\nf\nx\n", "@@ f\n f\n-x\n", "f\ng\nf\nx\n"),
        ("gg()\nx\ng()\nx\n", "@@ g\n-x\n", "gg()\nx\ng()\n"),
        ("f\nx\n", "@@ gone\n-x\n", "f\n"),
        ("a–b\na-b\n", "-a-b\n", "a–b\n"),
        ("  x\nx\n", "-x\n", "  x\n"),
        ("a\r\nb\nc\n", " b\n+x\n", "a\r\nb\nx\nc\n"),
        ("a\nb\r\nc\n", "-a\n-b\n+A\n+B\n", "A\nB\r\nc\n"),
        ("f\n x \n\ng\n x\n", "@@ f\n- x\n", "f\n\ng\n x\n"),
        (
            "f(\n) {\n x \n}\ng\n x\n",
            "@@ f(\n- x\n",
            "f(\n) {\n}\ng\n x\n",
        ),
        ("f\n  x\n x\n", "@@ f\n- x\n", "f\n  x\n"),
        ("a\n", "-a\n-\n+b\n", "b\n"),
        ("a\n", " a\n \n+b\n", "a\n\nb\n"),
        ("a\r\nb\nc\n", "-a\n-b\n+B\n", "B\nc\n"),
        ("f\n  x\ng\n", "@@ f\n-x\n", "f\ng\n"),
        ("a", "-a\n+b\n", "b"),
    ] {
        assert_eq!(apply(before, body).as_deref(), Ok(after), "{body}");
    }
    assert!(apply("x\n", "@@ gone\n+z\n").is_err());
    for (before, body) in [
        ("# a\nx \n# b\nx\n", "@@ # a\n-x\n"),
        ("f\n  x\nx\n", "@@ f\n-x\n"),
    ] {
        assert!(apply(before, body).unwrap_err().contains("several places"));
    }
    for body in ["@@ gone\n-x\n", "-x\n*** End of File\n"] {
        assert!(
            apply("x\nx\ny\n", body)
                .unwrap_err()
                .contains("several places")
        );
    }
}
