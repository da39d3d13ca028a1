//! The environment's options, set from code.
//!
//! The methods are inline so that a program which has no `Config` does not compile them.

use std::ffi::OsString;
use std::fmt;
use std::path::PathBuf;

use crate::engine;

/// Sets from code what the `RANGEMARK` variables set. Each method takes what its variable takes.
///
/// A variable that is set wins over its method, unless [`ignore_environment`](Self::ignore_environment)
/// is called. This is for the final binary: a library should leave the choice to it.
///
/// ```
/// let folder = std::env::temp_dir().join("rangemark-example-%pid%");
/// rangemark::Config::new().mode("auto").output(folder).filter("-wait").install()?;
/// # Ok::<(), rangemark::AlreadyStarted>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use = "a configuration does nothing until it is installed"]
pub struct Config {
    /// Variables and their values; the last of a name counts.
    values: Vec<(&'static str, OsString)>,
    ignore_environment: bool,
}

impl Config {
    /// Every option at its default.
    #[inline]
    pub fn new() -> Self {
        Self::default()
    }

    /// `RANGEMARK`: a comma list of `auto`, `record`, `summary`, `perfetto`, `l0`, `cuda`, `itt`, `roctx`,
    /// `nvtx`, `paused` and `off`. A `-` in front of a vendor's name forbids it.
    ///
    /// ```
    /// let config = rangemark::Config::new().mode("summary,paused");
    /// ```
    #[inline]
    pub fn mode(self, modes: &str) -> Self {
        self.set("RANGEMARK", modes)
    }

    /// `RANGEMARK_OUTPUT`: the trace folder, with `%pid%`, `%rank%`, `%host%`, `%job%`, `%program%` and
    /// `%time%` filled in.
    ///
    /// ```
    /// let config = rangemark::Config::new().output("traces/%job%");
    /// ```
    pub fn output(self, folder: impl Into<PathBuf>) -> Self {
        self.set("RANGEMARK_OUTPUT", folder.into())
    }

    /// `RANGEMARK_FILTER`: a comma list of globs on name, domain and module. A leading `-` excludes, and
    /// the last match wins.
    ///
    /// ```
    /// let config = rangemark::Config::new().filter("db,-*::len");
    /// ```
    #[inline]
    pub fn filter(self, globs: &str) -> Self {
        self.set("RANGEMARK_FILTER", globs)
    }

    /// `RANGEMARK_MAX_SIZE`: stops recording at this many bytes per process, and counts the rest.
    #[inline]
    pub fn max_size(self, bytes: u64) -> Self {
        self.set("RANGEMARK_MAX_SIZE", bytes.to_string())
    }

    /// `RANGEMARK_KEEP_LAST`: keeps only the newest events that fit this many bytes.
    #[inline]
    pub fn keep_last(self, bytes: u64) -> Self {
        self.set("RANGEMARK_KEEP_LAST", bytes.to_string())
    }

    /// `RANGEMARK_SNAPSHOT`: takes a [snapshot](crate::snapshot) when such a range or task ends. It needs
    /// [`keep_last`](Self::keep_last).
    ///
    /// ```
    /// let config = rangemark::Config::new().mode("record").keep_last(50 << 20).snapshot("request>100ms");
    /// ```
    #[inline]
    pub fn snapshot(self, triggers: &str) -> Self {
        self.set("RANGEMARK_SNAPSHOT", triggers)
    }

    /// `RANGEMARK_LOG`: `quiet`, `warn`, `info` or `debug`.
    #[inline]
    pub fn log(self, level: &str) -> Self {
        self.set("RANGEMARK_LOG", level)
    }

    /// Ignores the `RANGEMARK` variables. The vendors' own still count, unless the mode is `off`.
    ///
    /// ```
    /// rangemark::Config::new().mode("off").ignore_environment().install()?;
    /// assert!(!rangemark::enabled());
    /// # Ok::<(), rangemark::AlreadyStarted>(())
    /// ```
    #[inline]
    pub fn ignore_environment(mut self) -> Self {
        self.ignore_environment = true;
        self
    }

    /// Starts up now with these options. A wrong value earns a warning on stderr, as in a variable.
    ///
    /// # Errors
    ///
    /// If an annotation or another `install` came first. A build in which annotations compile to nothing
    /// always succeeds.
    #[inline]
    pub fn install(self) -> Result<(), AlreadyStarted> {
        if engine::start_with(&self.values, self.ignore_environment) { Ok(()) } else { Err(AlreadyStarted) }
    }

    fn set(mut self, variable: &'static str, value: impl Into<OsString>) -> Self {
        self.values.push((variable, value.into()));
        self
    }
}

/// [`Config::install`] came after the first annotation, or after another `install`, and changed nothing.
///
/// ```
/// rangemark::mark("too early");
/// if let Err(error) = rangemark::Config::new().log("quiet").install() {
///     eprintln!("{error}");
/// }
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct AlreadyStarted;

impl fmt::Display for AlreadyStarted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("rangemark has already started: install its Config once, before the first annotation")
    }
}

impl std::error::Error for AlreadyStarted {}
