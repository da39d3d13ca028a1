//! The `RANGEMARK*` variables, parsed without the heap.

use std::ffi::CStr;
use std::fmt;

use rangemark_format::limits;
use rangemark_format::text::{Lossy, items, number, prefix};

use crate::bytes::{after_last, is_word, split_once};

/// The words of `RANGEMARK`. All false is `auto`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Modes {
    /// Do nothing at all. When set, every other field is false.
    pub off: bool,
    /// Write a trace; implied by `summary`, `perfetto`, `level_zero` and `cuda`.
    pub record: bool,
    /// Print the table at a normal exit.
    pub summary: bool,
    /// Write a Perfetto file at a normal exit.
    pub perfetto: bool,
    /// Record Level Zero work.
    pub level_zero: bool,
    /// Record CUDA work.
    pub cuda: bool,
    /// Start paused.
    pub paused: bool,
    /// `Some(true)` forces the ITT backend and `Some(false)` (`-itt`) forbids it.
    pub itt: Option<bool>,
    /// The same for roctx.
    pub roctx: Option<bool>,
    /// The same for NVTX.
    pub nvtx: Option<bool>,
}

impl Modes {
    /// Feed attached profilers and record nothing.
    pub const AUTO: Self = Self {
        off: false,
        record: false,
        summary: false,
        perfetto: false,
        level_zero: false,
        cuda: false,
        paused: false,
        itt: None,
        roctx: None,
        nvtx: None,
    };

    /// The words that [`parse`](Self::parse) knows, for messages.
    pub const CHOICES: &str =
        "auto, record, summary, perfetto, l0, cuda, itt, roctx, nvtx, -itt, -roctx, -nvtx, paused, off";

    /// Reads a comma list. The known words count; the first unknown one is returned too.
    pub fn parse(list: &[u8]) -> (Self, Option<&[u8]>) {
        let mut modes = Self::AUTO;
        let mut unknown = None;
        let mut rest = list;
        while !rest.is_empty() {
            let (item, after) = split_once(rest, b',').unwrap_or((rest, b""));
            let word = item.trim_ascii();
            if !modes.add(word) && unknown.is_none() {
                unknown = Some(word);
            }
            rest = after;
        }
        (modes.completed(), unknown)
    }

    /// False if the word is not known.
    fn add(&mut self, word: &[u8]) -> bool {
        let is = |known| is_word(word, known);
        if is("record") || is("1") || is("on") || is("true") {
            self.record = true;
        } else if is("off") || is("0") || is("false") {
            self.off = true;
        } else if is("summary") {
            self.summary = true;
        } else if is("perfetto") {
            self.perfetto = true;
        } else if is("l0") {
            self.level_zero = true;
        } else if is("cuda") {
            self.cuda = true;
        } else if is("paused") {
            self.paused = true;
        } else if is("itt") || is("-itt") {
            self.itt = Some(is("itt"));
        } else if is("roctx") || is("-roctx") {
            self.roctx = Some(is("roctx"));
        } else if is("nvtx") || is("-nvtx") {
            self.nvtx = Some(is("nvtx"));
        } else {
            return word.is_empty() || is("auto");
        }
        true
    }

    /// With the implications between the words applied.
    pub fn completed(self) -> Self {
        if self.off {
            return Self { off: true, ..Self::AUTO };
        }
        Self { record: self.record || self.summary || self.perfetto || self.level_zero || self.cuda, ..self }
    }
}

/// How much is said on stderr.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    /// Nothing.
    Quiet,
    /// Warnings only.
    Warn,
    /// Also one line saying where the trace is.
    Info,
    /// Also why each backend did or did not attach.
    Debug,
}

/// Everything that the user can set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Settings<'a> {
    /// `RANGEMARK`.
    pub modes: Modes,
    /// `RANGEMARK_OUTPUT`; empty for the default folder.
    pub output: &'a [u8],
    /// `RANGEMARK_FILTER`.
    pub filter: &'a [u8],
    /// `RANGEMARK_MAX_SIZE`, in bytes.
    pub max_size: u64,
    /// `RANGEMARK_KEEP_LAST`, in bytes.
    pub keep_last: Option<u64>,
    /// `RANGEMARK_SNAPSHOT`: a list whose items are each a [`Trigger`].
    pub snapshot: &'a [u8],
    /// `RANGEMARK_LOG`.
    pub log: Level,
    /// `RANGEMARK_CLOCK=os`: use `clock_gettime` even where the tick counter looks trustworthy.
    pub os_clock: bool,
    /// `RANGEMARK_CPU`: whether ranges get their CPU time.
    pub cpu: bool,
}

/// A variable's value that could not be used.
#[derive(Debug, PartialEq, Eq)]
pub struct InvalidSetting<'a> {
    /// Such as `RANGEMARK_LOG`.
    pub variable: &'static CStr,
    value: &'a [u8],
    choices: &'static str,
}

impl fmt::Display for InvalidSetting<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let variable = Lossy(self.variable.to_bytes());
        let value = Lossy(prefix(self.value, 80));
        write!(out, "{variable}: ignoring \"{value}\"; it takes {}", self.choices)
    }
}

impl<'a> Settings<'a> {
    /// What holds when nothing is set.
    pub const DEFAULT: Self = Self {
        modes: Modes::AUTO,
        output: b"",
        filter: b"",
        max_size: limits::DEFAULT_MAX_SIZE,
        keep_last: None,
        snapshot: b"",
        log: Level::Info,
        os_clock: false,
        cpu: true,
    };

    /// These settings with each variable that is set, and not blank, laid over them. A value that cannot be used goes
    /// to `on_invalid`.
    pub fn overlaid(
        self,
        env: impl Fn(&CStr) -> Option<&'a [u8]>,
        mut on_invalid: impl FnMut(InvalidSetting<'a>),
    ) -> Self {
        self.overlay(&env, &mut on_invalid)
    }

    fn overlay(
        mut self,
        env: &dyn Fn(&CStr) -> Option<&'a [u8]>,
        on_invalid: &mut dyn FnMut(InvalidSetting<'a>),
    ) -> Self {
        for variable in VARIABLES {
            let Some(value) = env(variable.name) else { continue };
            if value.trim_ascii().is_empty() {
                continue;
            }
            if let Err(value) = (variable.apply)(&mut self, value) {
                on_invalid(InvalidSetting { variable: variable.name, value, choices: variable.choices });
            }
        }
        self
    }
}

struct SettingVariable {
    name: &'static CStr,
    /// What it takes, for messages.
    choices: &'static str,
    /// The error is the part of the value that cannot be used.
    apply: for<'a> fn(&mut Settings<'a>, &'a [u8]) -> Result<(), &'a [u8]>,
}

const VARIABLES: &[SettingVariable] = &[
    SettingVariable {
        name: c"RANGEMARK",
        choices: Modes::CHOICES,
        apply: |settings, list| {
            let (modes, unknown) = Modes::parse(list);
            settings.modes = modes;
            match unknown {
                Some(word) => Err(word),
                None => Ok(()),
            }
        },
    },
    SettingVariable {
        name: c"RANGEMARK_OUTPUT",
        choices: "a path of under 4096 bytes",
        apply: |settings, path| {
            settings.output = within_path_limit(path)?;
            Ok(())
        },
    },
    SettingVariable {
        name: c"RANGEMARK_FILTER",
        choices: "a list of under 4096 bytes",
        apply: |settings, list| {
            settings.filter = within_path_limit(list)?;
            Ok(())
        },
    },
    SettingVariable {
        name: c"RANGEMARK_MAX_SIZE",
        choices: "a size such as 500M or 2G",
        apply: |settings, text| {
            settings.max_size = size(text).ok_or(text)?;
            Ok(())
        },
    },
    SettingVariable {
        name: c"RANGEMARK_KEEP_LAST",
        choices: "a size such as 500M or 2G",
        apply: |settings, text| {
            settings.keep_last = Some(size(text).ok_or(text)?);
            Ok(())
        },
    },
    SettingVariable {
        name: c"RANGEMARK_SNAPSHOT",
        choices: Trigger::CHOICES,
        apply: |settings, list| {
            Trigger::check_list(list)?;
            settings.snapshot = list;
            Ok(())
        },
    },
    SettingVariable {
        name: c"RANGEMARK_LOG",
        choices: "quiet, warn, info or debug",
        apply: |settings, text| {
            settings.log = match text.trim_ascii() {
                word if is_word(word, "quiet") => Level::Quiet,
                word if is_word(word, "warn") => Level::Warn,
                word if is_word(word, "info") => Level::Info,
                word if is_word(word, "debug") => Level::Debug,
                _ => return Err(text),
            };
            Ok(())
        },
    },
    SettingVariable {
        name: c"RANGEMARK_CLOCK",
        choices: "auto or os",
        apply: |settings, text| {
            settings.os_clock = match text.trim_ascii() {
                word if is_word(word, "auto") => false,
                word if is_word(word, "os") => true,
                _ => return Err(text),
            };
            Ok(())
        },
    },
    SettingVariable {
        name: c"RANGEMARK_CPU",
        choices: "on or off",
        apply: |settings, text| {
            settings.cpu = match text.trim_ascii() {
                word if is_word(word, "on") || is_word(word, "1") || is_word(word, "true") => true,
                word if is_word(word, "off") || is_word(word, "0") || is_word(word, "false") => false,
                _ => return Err(text),
            };
            Ok(())
        },
    },
];

fn within_path_limit(text: &[u8]) -> Result<&[u8], &[u8]> {
    if text.len() < limits::PATH_BYTES { Ok(text) } else { Err(text) }
}

/// `GLOB>TIME`: a range or task with such a name that lasts longer asks for a snapshot.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Trigger<'a> {
    pub glob: &'a [u8],
    pub ns: u64,
}

impl<'a> Trigger<'a> {
    /// What a list of them is, for messages.
    pub const CHOICES: &'static str =
        "a list of up to 8 names or globs, each with a time, such as 'request>100ms'";

    pub(crate) fn parse(item: &'a [u8]) -> Option<Self> {
        let time = after_last(item, b'>');
        let glob = item[..item.len().checked_sub(time.len() + 1)?].trim_ascii();
        if glob.is_empty() { None } else { Some(Self { glob, ns: amount(time, unit_ns)? }) }
    }

    /// The error is the part of the list that cannot be used.
    pub fn check_list(list: &'a [u8]) -> Result<(), &'a [u8]> {
        let mut count = 0;
        for item in items(within_path_limit(list)?) {
            Self::parse(item).ok_or(item)?;
            count += 1;
        }
        if (1..=limits::TRIGGERS).contains(&count) { Ok(()) } else { Err(list) }
    }
}

/// Reads a positive size such as `4096`, `500M`, `1.5 GiB` or `2gb`. The units are powers of 1024.
pub fn size(text: &[u8]) -> Option<u64> {
    amount(text, unit_bytes)
}

/// Reads a positive number, which may have a fraction, and a unit.
fn amount(text: &[u8], value_of_unit: fn(&[u8]) -> Option<u128>) -> Option<u64> {
    let text = text.trim_ascii();
    let mut unit = text;
    while let [b'0'..=b'9' | b'.', rest @ ..] = unit {
        unit = rest;
    }
    let digits = &text[..text.len() - unit.len()];
    let unit = value_of_unit(unit.trim_ascii())?;
    let (whole, fraction) = split_once(digits, b'.').unwrap_or((digits, b"0"));
    let mut of_fraction = u128::from(number(fraction)?) * unit;
    for _ in fraction {
        of_fraction /= 10;
    }
    let amount = u128::from(number(whole)?) * unit + of_fraction;
    if amount > 0 && amount < 1 << 60 { Some(amount as u64) } else { None }
}

fn unit_bytes(unit: &[u8]) -> Option<u128> {
    let [letter, suffix @ ..] = unit else { return Some(1) };
    if !(suffix.is_empty() || is_word(suffix, "b") || is_word(suffix, "ib")) {
        return None;
    }
    match letter.to_ascii_lowercase() {
        b'b' if suffix.is_empty() => Some(1),
        b'k' => Some(1 << 10),
        b'm' => Some(1 << 20),
        b'g' => Some(1 << 30),
        b't' => Some(1 << 40),
        _ => None,
    }
}

fn unit_ns(unit: &[u8]) -> Option<u128> {
    const SECOND: u128 = 1_000_000_000;
    const UNITS: [(&str, u128); 7] = [
        ("ns", 1),
        ("us", 1000),
        ("µs", 1000),
        ("ms", 1_000_000),
        ("s", SECOND),
        ("min", 60 * SECOND),
        ("h", 3600 * SECOND),
    ];
    for (word, ns) in UNITS {
        if is_word(unit, word) {
            return Some(ns);
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(pairs: &[(&str, &'static str)]) -> (Settings<'static>, Vec<String>) {
        let mut warnings = Vec::new();
        let env =
            |name: &CStr| Some(pairs.iter().find(|pair| pair.0.as_bytes() == name.to_bytes())?.1.as_bytes());
        (Settings::DEFAULT.overlaid(env, |wrong| warnings.push(wrong.to_string())), warnings)
    }

    #[test]
    fn case_spaces_and_empty_items_do_not_matter() {
        let (settings, warnings) =
            read(&[("RANGEMARK", " Summary ,, -ITT,nvtx"), ("RANGEMARK_LOG", " DEBUG")]);
        let expected =
            Modes { record: true, summary: true, itt: Some(false), nvtx: Some(true), ..Modes::AUTO };
        assert_eq!((settings.modes, settings.log, warnings.len()), (expected, Level::Debug, 0));
    }

    #[test]
    fn off_beats_everything() {
        assert_eq!(Modes::parse(b"summary,0,itt").0, Modes { off: true, ..Modes::AUTO });
    }

    #[test]
    fn a_wrong_value_is_named_once_and_the_rest_counts() {
        let (settings, warnings) = read(&[("RANGEMARK", "sumary,record,x"), ("RANGEMARK_MAX_SIZE", "lots")]);
        assert!(settings.modes.record);
        assert_eq!(settings.max_size, limits::DEFAULT_MAX_SIZE);
        assert_eq!(warnings[0], format!("RANGEMARK: ignoring \"sumary\"; it takes {}", Modes::CHOICES));
        assert_eq!(
            warnings[1..],
            ["RANGEMARK_MAX_SIZE: ignoring \"lots\"; it takes a size such as 500M or 2G"]
        );
    }

    #[test]
    fn triggers() {
        let trigger = Trigger::parse(b"Vec<T>::push > 1.5 MS");
        assert_eq!(trigger, Some(Trigger { glob: b"Vec<T>::push", ns: 1_500_000 }));
        assert_eq!(Trigger::check_list("a>1s, b*>20µs,".as_bytes()), Ok(()));
        for wrong in ["request", "1s", ">1s", "a>100", "a>0ms", "a<1s", ",", &"a>1s,".repeat(9)] {
            assert_eq!(Trigger::check_list(wrong.as_bytes()), Err(wrong.as_bytes()));
        }
    }

    #[test]
    fn sizes() {
        for (text, expected) in [("4096", 4096), ("500M", 500 << 20), (" 1.5 GiB", 3 << 29), ("2gb", 2 << 30)]
        {
            assert_eq!(size(text.as_bytes()), Some(expected), "{text}");
        }
        for text in ["", "0", "-1", "1.2.3M", "M", "5 miles", "99999999999T", "1e3"] {
            assert_eq!(size(text.as_bytes()), None, "{text}");
        }
    }
}
