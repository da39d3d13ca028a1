//! Numbers as people read them.

/// A [`list`] names this many items.
pub const MAX_LISTED: usize = 4;

/// Nanoseconds to three digits, as in `1.25 ms`.
pub fn duration(ns: f64) -> String {
    match ns.abs() {
        ..999.5 => format!("{ns:.0} ns"),
        ..999.5e9 => scaled(ns, &["ns", "µs", "ms", "s"]),
        ..7200e9 => three_digits(ns / 60e9, "min"),
        _ => three_digits(ns / 3600e9, "h"),
    }
}

/// The [`duration`] of whole nanoseconds.
pub fn time(ns: u64) -> String {
    duration(ns as f64)
}

/// Bytes to three digits, in powers of 1000.
pub fn bytes(count: f64) -> String {
    if count.abs() < 999.5 {
        format!("{count:.0} B")
    } else {
        scaled(count, &["B", "kB", "MB", "GB", "TB", "PB"])
    }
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
    let mut text = format!("{number} ");
    let mut is_kept = true;
    for character in words.chars() {
        match character {
            '{' => is_kept = number == 1,
            '|' => is_kept = number != 1,
            '}' => is_kept = true,
            _ if is_kept => text.push(character),
            _ => {}
        }
    }
    text
}

/// The first few items with commas between them, and how many more there are.
pub fn list(items: &[&str]) -> String {
    let mut text = String::new();
    for (index, item) in items.iter().enumerate() {
        if index == MAX_LISTED {
            return format!("{text} and {} more", count((items.len() - index) as u64));
        }
        if index > 0 {
            text += ", ";
        }
        text += item;
    }
    text
}

/// A counter's value: whole if it is, else to four digits or so.
pub fn value(number: f64) -> String {
    // These are plain comparisons, since `fract` and `log10` would make the collector need libm.
    let size = number.abs();
    let is_whole = size == size as u64 as f64;
    let decimals = match size {
        ..1e15 if is_whole => 0,
        1e-3..1e-2 => 6,
        1e-2..1e-1 => 5,
        1e-1..1e0 => 4,
        1e0..1e1 => 3,
        1e1..1e2 => 2,
        1e2..1e3 => 1,
        1e3..1e15 => 0,
        _ => return format!("{number:.3e}"),
    };
    format!("{number:.decimals$}")
}

/// Each of the `units` is 1000 times the one before it.
fn scaled(mut number: f64, units: &[&str]) -> String {
    let mut unit = 0;
    while number.abs() >= 999.5 && unit + 1 < units.len() {
        number /= 1000.0;
        unit += 1;
    }
    three_digits(number, units[unit])
}

fn three_digits(number: f64, unit: &str) -> String {
    let decimals = usize::from(number.abs() < 99.95) + usize::from(number.abs() < 9.995);
    format!("{number:.decimals$} {unit}")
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
