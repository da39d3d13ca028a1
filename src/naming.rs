//! Where the names of annotations come from.

/// The domain of annotations that name none, or an empty one.
pub const DEFAULT_DOMAIN: &str = "app";

/// How a macro names its annotation.
pub enum CallsiteName {
    /// A string literal.
    Literal(&'static str),
    /// A function's own name, and a function nested in it that gives its own type name, which reveals the `impl`.
    Function(&'static str, fn() -> &'static str),
    /// Known only at run time.
    Computed,
}
