//! What the search for a vendor's profiler has to say.

/// One line about one backend, for the log or for `rangemark doctor`.
pub struct BackendFinding<'a> {
    /// `itt`, `nvtx` or `roctx`.
    pub backend: &'static str,
    /// Whether the user probably wants something else than what will happen.
    pub is_problem: bool,
    /// What was found.
    pub text: std::fmt::Arguments<'a>,
}
