//! Carries an edit over to a file that has changed since the edit was planned.

use std::ops::Range;

use similar::{Algorithm, DiffTag, capture_diff_slices};

/// Some lines of the original, and those that take their place.
type Splice<'a> = (Range<usize>, &'a [&'a [u8]]);

/// Returns `base` with the changes of both sides, unless both change one line or add lines in one
/// place. Unlike git's merge, this accepts changes to neighbouring lines.
pub fn merge(base: &[u8], ours: &[u8], theirs: &[u8]) -> Option<Vec<u8>> {
    let [base, ours, theirs] = [base, ours, theirs].map(lines);
    let mut splices: Vec<_> = [&ours, &theirs]
        .into_iter()
        .flat_map(|side| splices(&base, side))
        .collect();
    splices.sort_by_key(|(old, _)| (old.start, old.end));
    let are_apart = |[(a, _), (b, _)]: &[Splice; 2]| a.end <= b.start && a != b;
    if !splices.array_windows().all(are_apart) {
        return None;
    }
    let (mut merged, mut copied) = (Vec::<&[u8]>::new(), 0);
    for (old, new) in splices {
        merged.extend(base[copied..old.start].iter().chain(new));
        copied = old.end;
    }
    merged.extend(&base[copied..]);
    // One side may have dropped the last line's ending, after which the other has added a line.
    let is_ended = |line: &&[u8]| line.ends_with(b"\n");
    (merged.iter().rev().skip(1).all(is_ended)).then(|| merged.concat())
}

fn lines(bytes: &[u8]) -> Vec<&[u8]> {
    bytes.split_inclusive(|byte| *byte == b'\n').collect()
}

fn splices<'a>(base: &[&[u8]], side: &'a [&'a [u8]]) -> impl Iterator<Item = Splice<'a>> + use<'a> {
    let steps = capture_diff_slices(Algorithm::Myers, base, side).into_iter();
    steps
        .map(|step| step.as_tag_tuple())
        .filter(|(tag, ..)| *tag != DiffTag::Equal)
        .map(|(_, old, new)| (old, &side[new]))
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    fn merge(base: &str, ours: &str, theirs: &str) -> Option<String> {
        let merged = super::merge(base.as_bytes(), ours.as_bytes(), theirs.as_bytes())?;
        Some(String::from_utf8(merged).unwrap())
    }

    #[test]
    fn changes_to_different_lines_are_all_kept() {
        let mut rng = Rng::with_seed(1);
        for _ in 0..2000 {
            let [mut base, mut ours, mut theirs, mut both] = [const { String::new() }; 4];
            for index in 0..rng.usize(..12) {
                let old = format!("{index}\n");
                let new = (0..rng.usize(..3)).map(|extra| format!("{index}.{extra}\n"));
                let new: String = new.collect();
                let side = rng.u8(..3);
                base += &old;
                ours += if side == 1 { &new } else { &old };
                theirs += if side == 2 { &new } else { &old };
                both += if side == 0 { &old } else { &new };
            }
            assert_eq!(merge(&base, &ours, &theirs), Some(both));
        }
    }

    #[test]
    fn changes_to_one_place_conflict() {
        for [ours, theirs] in [
            ["x\nb\n", "y\nb\n"],
            ["x\nb\n", "x\nb\n"],
            ["x\nb\n", "b\n"],
            ["a\nx\nb\n", "a\ny\nb\n"],
            ["a\nx\nb\n", ""],
            ["a\nb", "a\nb\nc\n"],
        ] {
            assert_eq!(merge("a\nb\n", ours, theirs), None, "{ours:?} {theirs:?}");
            assert_eq!(merge("a\nb\n", theirs, ours), None, "{theirs:?} {ours:?}");
        }
    }
}
