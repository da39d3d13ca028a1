//! The `RANGEMARK*` variables, parsed without the heap.

use std::ffi::CStr;
use std::fmt;

use crate::limits;
use crate::text::{Lossy, items};

/// The words of `RANGEMARK`. All false is `auto`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Modes {
    /// Do nothing at all. When set, every other field is false.
    pub off: bool,
    /// Write a trace; implied by `summary`, `perfetto` and `level_zero`.
    pub record: bool,
    /// Print the table at a normal exit.
    pub summary: bool,
    /// Write a Perfetto file at a normal exit.
    pub perfetto: bool,
    /// Record Level Zero work.
    pub level_zero: bool,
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
        paused: false,
        itt: None,
        roctx: None,
        nvtx: None,
    };

    /// The words that [`parse`](Self::parse) knows, for messages.
    pub const CHOICES: &str =
        "auto, record, summary, perfetto, l0, itt, roctx, nvtx, -itt, -roctx, -nvtx, paused, off";

    /// Reads a comma list. The known words count; the first unknown one is returned too.
    pub fn parse(list: &[u8]) -> (Self, Option<&[u8]>) {
        let (mut modes, mut unknown) = (Self::AUTO, None);
        for item in items(list) {
            let is = |words: &[&str]| words.iter().any(|word| item.eq_ignore_ascii_case(word.as_bytes()));
            let wanted = Some(!item.starts_with(b"-"));
            match () {
                () if is(&["auto"]) => {}
                () if is(&["record", "1", "on", "true"]) => modes.record = true,
                () if is(&["off", "0", "false"]) => modes.off = true,
                () if is(&["summary"]) => modes.summary = true,
                () if is(&["perfetto"]) => modes.perfetto = true,
                () if is(&["l0"]) => modes.level_zero = true,
                () if is(&["paused"]) => modes.paused = true,
                () if is(&["itt", "-itt"]) => modes.itt = wanted,
                () if is(&["roctx", "-roctx"]) => modes.roctx = wanted,
                () if is(&["nvtx", "-nvtx"]) => modes.nvtx = wanted,
                () => unknown = unknown.or(Some(item)),
            }
        }
        (modes.completed(), unknown)
    }

    /// With the implications between the words applied.
    pub fn completed(self) -> Self {
        if self.off {
            return Self { off: true, ..Self::AUTO };
        }
        Self { record: self.record || self.summary || self.perfetto || self.level_zero, ..self }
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
    /// `RANGEMARK_LOG`.
    pub log: Level,
    /// `RANGEMARK_CLOCK=os`: use `clock_gettime` even where the tick counter looks trustworthy.
    pub os_clock: bool,
}

/// A variable's value that could not be used.
#[derive(Debug, PartialEq, Eq)]
pub struct Wrong<'a> {
    /// The variable's name.
    pub variable: &'static CStr,
    value: &'a [u8],
    choices: &'static str,
}

impl fmt::Display for Wrong<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (variable, value) = (self.variable.to_bytes(), crate::text::prefix(self.value, 80));
        write!(out, "{}: ignoring \"{}\"; it takes {}", Lossy(variable), Lossy(value), self.choices)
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
        log: Level::Info,
        os_clock: false,
    };

    /// These settings with each variable that is set, and not blank, laid over them.
    pub fn overlaid(
        mut self,
        env: impl Fn(&CStr) -> Option<&'a [u8]>,
        mut wrong: impl FnMut(Wrong<'a>),
    ) -> Self {
        let mut read = |variable, choices, take: &mut dyn FnMut(&'a [u8]) -> Result<(), &'a [u8]>| {
            let value = env(variable).filter(|value| !value.trim_ascii().is_empty());
            if let Some(Err(value)) = value.map(take) {
                wrong(Wrong { variable, value, choices });
            }
        };
        let short = |text: &'a [u8]| if text.len() < limits::PATH_BYTES { Ok(text) } else { Err(text) };
        read(c"RANGEMARK", Modes::CHOICES, &mut |list| {
            let unknown;
            (self.modes, unknown) = Modes::parse(list);
            unknown.map_or(Ok(()), Err)
        });
        read(c"RANGEMARK_OUTPUT", "a path of under 4096 bytes", &mut |path| {
            short(path).map(|path| self.output = path)
        });
        read(c"RANGEMARK_FILTER", "a list of under 4096 bytes", &mut |list| {
            short(list).map(|list| self.filter = list)
        });
        read(c"RANGEMARK_MAX_SIZE", "a size such as 500M or 2G", &mut |text| {
            size(text).map(|size| self.max_size = size).ok_or(text)
        });
        read(c"RANGEMARK_KEEP_LAST", "a size such as 500M or 2G", &mut |text| {
            size(text).map(|size| self.keep_last = Some(size)).ok_or(text)
        });
        read(c"RANGEMARK_LOG", "quiet, warn, info or debug", &mut |text| {
            let levels = [
                ("quiet", Level::Quiet),
                ("warn", Level::Warn),
                ("info", Level::Info),
                ("debug", Level::Debug),
            ];
            choose(text, levels).map(|level| self.log = level)
        });
        read(c"RANGEMARK_CLOCK", "auto or os", &mut |text| {
            choose(text, [("auto", false), ("os", true)]).map(|os| self.os_clock = os)
        });
        self
    }
}

fn choose<'a, T, const N: usize>(text: &'a [u8], choices: [(&str, T); N]) -> Result<T, &'a [u8]> {
    let found =
        choices.into_iter().find(|choice| text.trim_ascii().eq_ignore_ascii_case(choice.0.as_bytes()));
    found.map(|choice| choice.1).ok_or(text)
}

/// Reads a positive size such as `4096`, `500M`, `1.5 GiB` or `2gb`. The units are powers of 1024.
pub fn size(text: &[u8]) -> Option<u64> {
    let text = text.trim_ascii();
    let (digits, unit) =
        text.split_at(text.iter().take_while(|byte| matches!(byte, b'0'..=b'9' | b'.')).count());
    let power = match unit.trim_ascii() {
        [] | [b'b' | b'B'] => 0,
        [letter, rest @ ..] => {
            choose(rest, [("", ()), ("b", ()), ("ib", ())]).ok()?;
            1 + b"kmgt".iter().position(|unit| unit.eq_ignore_ascii_case(letter))?
        }
    };
    let mut parts = digits.splitn(2, |&byte| byte == b'.');
    let (whole, fraction) = (parts.next()?, parts.next().unwrap_or(b"0"));
    let scale = 10u128.checked_pow(u32::try_from(fraction.len()).ok()?)?;
    let whole = u128::from(crate::text::number(whole)?) << (10 * power);
    let fraction = (u128::from(crate::text::number(fraction)?) << (10 * power)) / scale;
    u64::try_from(whole + fraction).ok().filter(|size| (1..1 << 60).contains(size))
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
