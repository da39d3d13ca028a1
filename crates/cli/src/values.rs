//! The values of options that several subcommands take.

use std::collections::HashMap;

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use rangemark_trace::stats::Metric;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum TextOrJson {
    Text,
    Json,
}

/// A duration such as `250us` or `1.5 s`, in nanoseconds.
pub fn duration(text: &str) -> Result<u64, &'static str> {
    const EXPECTED: &str = "expected a number and a unit (ns, us, ms, s, min or h), such as 250us or 1.5s";
    let text = text.trim().to_lowercase();
    let (number, unit) = text.split_at(text.trim_end_matches(char::is_alphabetic).len());
    let Ok(number) = number.trim().parse::<f64>() else { return Err(EXPECTED) };
    let unit_ns = match unit {
        "" if number == 0.0 => 1.0,
        "ns" => 1.0,
        "us" | "µs" | "μs" => 1e3,
        "ms" => 1e6,
        "s" | "sec" => 1e9,
        "m" | "min" => 60e9,
        "h" => 3600e9,
        _ => return Err(EXPECTED),
    };
    match number * unit_ns {
        ns @ 0.0..1.8e19 => Ok(ns.round() as u64),
        _ => Err(EXPECTED),
    }
}

/// A moment of a trace, in nanoseconds: after its start, or if negative, before its end.
pub fn moment(text: &str) -> Result<i128, &'static str> {
    match text.trim_start().strip_prefix('-') {
        Some(before_end) => Ok(-i128::from(duration(before_end)?.max(1))),
        None => Ok(duration(text)?.into()),
    }
}

/// Reads one of the words, and gives the value that goes with it.
pub fn one_of<T: Clone + Send + Sync + 'static>(
    choices: Vec<(&'static str, T)>,
) -> impl TypedValueParser<Value = T> {
    let words = PossibleValuesParser::new(choices.iter().map(|(word, _)| *word));
    let values: HashMap<_, _> = choices.into_iter().collect();
    words.map(move |word| values[word.as_str()].clone())
}

/// Reads a metric by its word or its field's name. One of the `other` words gives `None`.
pub fn metric(other: &'static [&'static str]) -> impl TypedValueParser<Value = Option<Metric>> {
    let metrics = Metric::choices();
    let words = metrics.iter().map(|metric| PossibleValue::new(metric.word()).alias(metric.field()));
    PossibleValuesParser::new(words.chain(other.iter().map(PossibleValue::new))).map(move |word| {
        metrics.iter().copied().find(|metric| word == metric.word() || word == metric.field())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_need_a_unit() {
        let read = ["0", "7ns", "1.5 S", "250µs", "2min", "1e3us"].map(|text| duration(text).unwrap());
        assert_eq!(read, [0, 7, 1_500_000_000, 250_000, 120_000_000_000, 1_000_000]);
        for wrong in ["", "5", "ms", "-1s", "1,5s", "5 days", "nans", "1e30h", "0x"] {
            assert!(duration(wrong).is_err(), "{wrong}");
        }
    }
}
