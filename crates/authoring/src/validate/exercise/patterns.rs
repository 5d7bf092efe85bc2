//! Makes a text that a regular expression matches.

use fastrand::Rng;
use regex_syntax::ParserBuilder;
use regex_syntax::hir::{Class, Hir, HirKind};

const MAX_BYTES: usize = 2000;
/// A class gives the first of these that it has.
const PREFERRED: &str = "a A1_-./:";

/// Gives `None` for a pattern that has look-around or a back-reference, or needs a very long text.
pub fn sample(pattern: &str, random: &mut Rng) -> Option<String> {
    let parsed = ParserBuilder::new().nest_limit(50).build().parse(pattern);
    let mut text = String::new();
    write(&parsed.ok()?, random, &mut text)?;
    Some(text)
}

fn write(part: &Hir, random: &mut Rng, text: &mut String) -> Option<()> {
    match part.kind() {
        HirKind::Empty | HirKind::Look(_) => {}
        HirKind::Literal(bytes) => text.push_str(str::from_utf8(&bytes.0).ok()?),
        HirKind::Class(Class::Unicode(class)) => {
            let has = |c: &char| class.iter().any(|it| (it.start()..=it.end()).contains(c));
            let first = class.iter().next().map(|range| range.start());
            text.push(PREFERRED.chars().find(has).or(first)?);
        }
        HirKind::Class(Class::Bytes(_)) => return None,
        HirKind::Repetition(repeated) if repeated.min as usize > MAX_BYTES => return None,
        HirKind::Repetition(repeated) => {
            for _ in 0..repeated.min {
                let before = text.len();
                write(&repeated.sub, random, text)?;
                if text.len() == before {
                    break;
                }
            }
        }
        HirKind::Capture(group) => write(&group.sub, random, text)?,
        HirKind::Concat(parts) => parts.iter().try_for_each(|it| write(it, random, text))?,
        HirKind::Alternation(choices) => write(random.choice(choices)?, random, text)?,
    }
    (text.len() <= MAX_BYTES).then_some(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sample_matches_its_pattern() {
        let mut random = Rng::with_seed(18);
        let pieces = [
            "a", r"\d", r"\s+", "[A-Z]{3}", "(rm|del)", ".*", r"\.", "x?", "[^a]",
        ];
        for _ in 0..300 {
            let pattern = String::from_iter((0..5).map(|_| pieces[random.usize(..pieces.len())]));
            let text = sample(&pattern, &mut random).unwrap();
            let whole = regex::Regex::new(&format!("^{pattern}$")).unwrap();
            assert!(whole.is_match(&text), "{pattern}: {text}");
        }
        assert_eq!(sample("((a{1000}){1000}){1000}", &mut random), None);
    }
}
