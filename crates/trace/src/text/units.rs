//! Numbers as people read them.

/// Nanoseconds to three digits, as in `1.25 ms`.
pub fn duration(ns: f64) -> String {
    match ns.abs() {
        ..999.5 => format!("{ns:.0} ns"),
        ..999.5e9 => scaled(ns, &["ns", "µs", "ms", "s"]),
        ..7200e9 => format!("{} min", three_digits(ns / 60e9)),
        _ => format!("{} h", three_digits(ns / 3600e9)),
    }
}

/// Bytes to three digits, in powers of 1000.
pub fn bytes(count: f64) -> String {
    if count < 999.5 { format!("{count:.0} B") } else { scaled(count, &["B", "kB", "MB", "GB", "TB", "PB"]) }
}

/// A whole number with its thousands set apart.
pub fn count(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", count(number / 1000), number % 1000),
    }
}

/// A count and its noun, as in `1 rank` and `2 processes`.
pub fn counted(number: u64, noun: &str) -> String {
    let plural = if noun.ends_with('s') { "es" } else { "s" };
    format!("{} {noun}{}", count(number), if number == 1 { "" } else { plural })
}

/// A number and the words after it, in which `{a|b}` gives the forms for one and for several.
pub fn inflected(number: u64, words: &str) -> String {
    let form =
        |part| str::split_once(part, '|').map_or(part, |(one, many)| if number == 1 { one } else { many });
    format!("{number} {}", words.split(['{', '}']).map(form).collect::<String>())
}

/// A counter's value: whole if it is, else to four digits or so.
pub fn value(number: f64) -> String {
    match number.abs() {
        // Plain comparisons, since `fract` and `log10` would make the collector need libm.
        size if size < 1e15 && (size == size as u64 as f64 || size >= 1e4) => format!("{number:.0}"),
        size @ 1e-3..1e4 => {
            let decimals = [1e3, 1e2, 1e1, 1.0, 1e-1, 1e-2].iter().filter(|&&power| size < power).count();
            format!("{number:.decimals$}")
        }
        _ => format!("{number:.3e}"),
    }
}

fn scaled(number: f64, units: &[&str]) -> String {
    match units {
        [_, larger @ ..] if number.abs() >= 999.5 && !larger.is_empty() => scaled(number / 1000.0, larger),
        _ => format!("{} {}", three_digits(number), units[0]),
    }
}

fn three_digits(number: f64) -> String {
    let decimals = usize::from(number.abs() < 99.95) + usize::from(number.abs() < 9.995);
    format!("{number:.decimals$}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_carries_into_the_next_unit() {
        let shown = [0.0, 999.4, 999.5, 9_996.0, 999_600.0, -1.5e6, 999e9, 1200e9, 9e12].map(duration);
        let expected =
            ["0 ns", "999 ns", "1.00 µs", "10.0 µs", "1.00 ms", "-1.50 ms", "999 s", "20.0 min", "2.50 h"];
        assert_eq!(shown, expected);
        assert_eq!([12.0, 4096.0, 2.5e9].map(bytes), ["12 B", "4.10 kB", "2.50 GB"]);
    }

    #[test]
    fn counts_and_values() {
        assert_eq!(
            [1, 2].map(|n| inflected(n, "end{|s} {is|are} lost")),
            ["1 end is lost", "2 ends are lost"]
        );
        assert_eq!([0, 1000, 12_000_034].map(count), ["0", "1,000", "12,000,034"]);
        assert_eq!(
            [-7.0, 0.25, 12.3456, 1e-9, f64::NAN].map(value),
            ["-7", "0.2500", "12.35", "1.000e-9", "NaN"]
        );
    }
}
