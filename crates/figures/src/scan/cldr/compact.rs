//! The words that scale a number: "million", "Mio.", "млн", "万" and "lakh".

use std::sync::LazyLock;

use icu_decimal::CompactDecimalFormatter;
use icu_locale_core::Locale;

use crate::scan::lexicon::Lexicon;
use crate::scan::vocabulary;

pub(in crate::scan) static SCALES: LazyLock<Lexicon<ScaleWord>> = LazyLock::new(derive);

/// In tenths. Between them they call for each plural form that a language has.
const SAMPLES: [i64; 6] = [10, 12, 20, 30, 50, 200];

#[derive(Default)]
pub(in crate::scan) struct ScaleWord {
    /// "Bilion" is 10^12 in Polish, and 10^9 in Malay.
    pub(in crate::scan) meanings: Vec<Meaning>,
    /// It is an everyday word or a unit too.
    pub(in crate::scan) homograph: bool,
    english: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::scan) struct Meaning {
    pub(in crate::scan) places: i32,
    /// Only the full stop tells Czech "mil." from Spanish "mil".
    pub(in crate::scan) needs_stop: bool,
}

fn derive() -> Lexicon<ScaleWord> {
    let mut scales = Lexicon::default();
    for locale in super::locales() {
        let english = super::is_english(&locale);
        for (word, places) in words_of(&locale) {
            // A lone letter means something else in each language, and is a unit in most.
            let is_letter = word.trim_end_matches('.').len() == 1;
            if !is_letter || locale.id.region.is_none() && english {
                add(&mut scales, &word, places, english);
            }
        }
    }
    for (word, places) in vocabulary::MORE_SCALES {
        add(&mut scales, word, places, false);
    }
    scales
}

fn add(scales: &mut Lexicon<ScaleWord>, written: &str, places: i32, english: bool) {
    let name = written.trim_end_matches('.').to_lowercase();
    let homograph = vocabulary::is_scale_homograph(&name);
    let meaning = Meaning { places, needs_stop: written.ends_with('.') && vocabulary::is_word_without_stop(&name) };
    let word = scales.entry(&name).get_or_insert_with(|| ScaleWord { english, homograph, meanings: Vec::new() });
    // Otherwise "3 billion" would pass for three trillion, as it does in French.
    if (english || !word.english) && !word.meanings.contains(&meaning) {
        word.meanings.push(meaning);
    }
}

fn words_of(locale: &Locale) -> Vec<(String, i32)> {
    let formatters = [CompactDecimalFormatter::try_new_short, CompactDecimalFormatter::try_new_long];
    let mut words = Vec::<(String, i32)>::new();
    for formatter in formatters.iter().filter_map(|new| new(locale.into(), Default::default()).ok()) {
        let starts_at = |places: &u8| formatter.compact_exponent_for_magnitude((*places).into()) == *places;
        for places in (3..=13).filter(starts_at) {
            for tenths in SAMPLES {
                let text = formatter.format(&(tenths * 10i64.pow(u32::from(places) - 1)).into()).to_string();
                let Some((_, suffix)) = text.rsplit_once(char::is_numeric) else { continue };
                let word = suffix.trim_matches(|next: char| next.is_whitespace() || next == '\u{200f}');
                // The larger samples may reach the next word, which its own samples then give the right size.
                let in_reach = tenths < 100 || !starts_at(&(places + 1));
                if in_reach && word.starts_with(char::is_alphabetic) && words.iter().all(|(known, _)| known != word) {
                    words.push((word.to_owned(), places.into()));
                }
            }
        }
    }
    words
}
