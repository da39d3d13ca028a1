//! The values of options that several subcommands take.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use rangemark_trace::stats::Metric;

/// A duration such as `250us` or `1.5 s`, in nanoseconds.
pub fn duration(text: &str) -> Result<u64, String> {
    const UNITS: [(&[&str], f64); 6] = [
        (&["ns"], 1.0),
        (&["us", "µs", "μs"], 1e3),
        (&["ms"], 1e6),
        (&["s", "sec"], 1e9),
        (&["m", "min"], 60e9),
        (&["h"], 3600e9),
    ];
    let text = text.trim().to_lowercase();
    let number = text.trim_end_matches(char::is_alphabetic);
    let scale = UNITS.iter().find(|(words, _)| words.contains(&&text[number.len()..])).map(|unit| unit.1);
    match (number.trim().parse::<f64>(), scale) {
        (Ok(0.0), None) if number == text => Ok(0),
        (Ok(number), Some(scale)) if (0.0..1.8e19).contains(&(number * scale)) => {
            Ok((number * scale).round() as u64)
        }
        _ => Err("expected a number and a unit (ns, us, ms, s, min or h), such as 250us or 1.5s".into()),
    }
}

/// Reads a metric's word, or one of `others`, which gives `None`.
pub fn metric(others: &[&'static str]) -> impl TypedValueParser<Value = Option<Metric>> + use<> {
    let words = Metric::ALL.iter().map(|(_, word)| *word).chain(others.iter().copied());
    PossibleValuesParser::new(words).map(|word| Metric::ALL.iter().find(|it| it.1 == word).map(|it| it.0))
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
