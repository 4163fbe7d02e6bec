//! Feeds a parser mutations of real inputs. An input with a new kind of result is mutated further.

use std::collections::HashSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use fastrand::Rng;

const QUICK_INPUTS: usize = 500;
const MAX_BYTES: usize = 32 * 1024;
const MAX_KEPT: usize = 5000;
#[rustfmt::skip]
const EDGES: &[&str] = &[
    "0", "-1", "1000", "65536", "4294967296", "9223372036854775807", "-9223372036854775808",
    "18446744073709551616", "1e999", "é", "\u{10ffff}", "\0", "\r", "\n", "\\", "\"", " ",
];

/// `parse` checks its own result, and names the kind of it. `words` are the notation's own, with
/// spaces between them. With `FUZZ_SECONDS` it runs for that long.
pub fn fuzz(samples: &[&str], words: &str, parse: impl Fn(&str) -> String) {
    let limit =
        std::env::var("FUZZ_SECONDS").ok().map(|text| Duration::from_secs(text.parse().unwrap()));
    let (mut random, started) = (Rng::with_seed(super::seed()), Instant::now());
    let words = Vec::from_iter(words.split(' ').chain(EDGES.iter().copied()));
    let mut kept = Vec::from_iter(samples.iter().map(|sample| sample.to_string()));
    let (mut kinds, mut count, mut slowest) = (HashSet::new(), 0, (Duration::ZERO, String::new()));
    while limit.map_or(count < QUICK_INPUTS, |limit| started.elapsed() < limit) {
        let mut input = kept[random.usize(..kept.len())].clone();
        (0..random.usize(1..4)).for_each(|_| mutate(&mut input, &kept, &words, &mut random));
        let began = Instant::now();
        let Ok(kind) = catch_unwind(AssertUnwindSafe(|| parse(&input))) else {
            panic!("it fails on {input:?}")
        };
        slowest = slowest.max((began.elapsed(), input.clone()));
        // A message quotes its input, so only its end tells its kind.
        let kind = String::from_iter(kind.chars().rev().filter(char::is_ascii_lowercase).take(24));
        if kinds.insert(kind) && kept.len() < MAX_KEPT && input.len() < MAX_BYTES / 16 {
            kept.push(input);
        }
        count += 1;
    }
    let (name, shown) =
        (std::thread::current().name().map(String::from), crate::message::shorten(&slowest.1, 300));
    eprintln!(
        "{}: {count} inputs, {} kinds of result; the slowest took {:?}: {shown:?}",
        name.unwrap(),
        kinds.len(),
        slowest.0
    );
    assert!(kinds.len() > 1, "every input had the same result");
}

fn mutate(text: &mut String, kept: &[String], words: &[&str], random: &mut Rng) {
    let span = |text: &str, random: &mut Rng| {
        let (start, bits) = (random.usize(..=text.len()), random.u32(..7));
        text.floor_char_boundary(start)..text.floor_char_boundary(start + random.usize(..1 << bits))
    };
    let place = span(text, random);
    let other = &kept[random.usize(..kept.len())];
    match random.u8(..32) {
        0 => text.insert_str(place.start, &text[place].repeat(1 << random.u32(..11))),
        1..6 => text.replace_range(place, ""),
        6..12 => text.insert_str(place.start, &other[span(other, random)]),
        12..16 => text.insert(place.start, random.char(' '..='~')),
        16..24 => text.replace_range(place, words[random.usize(..words.len())]),
        _ => text.insert_str(place.start, words[random.usize(..words.len())]),
    }
    text.truncate(text.floor_char_boundary(MAX_BYTES));
}
