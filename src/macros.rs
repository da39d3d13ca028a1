//! The declarative macros. No `cfg` stands in an expansion: it would test the user's features.
//!
//! Variables begin with `__rangemark`, because hygiene does not stop a constant or a unit struct in the
//! user's scope from turning `let name` into a pattern.

/// Begins a range, like [`range()`](crate::range()), and returns its guard.
///
/// The name and the arguments are evaluated only when someone listens. A literal name is looked up once;
/// any other expression gives something that is `AsRef<str>`. Arguments are [`Value`](crate::Value)s.
///
/// ```
/// use rangemark::{Domain, range};
///
/// static DB: Domain = Domain::new("db");
///
/// let (index, table) = (3, "users");
/// let _batch = range!("batch", index = index);
/// let _scan = range!(domain: DB, format!("scan {table}"), rows = 1000, cached = true);
/// ```
#[macro_export]
macro_rules! range {
    ($($annotation:tt)+) => { $crate::__parse!(range, $($annotation)+) };
}

/// A range from here to the end of the block, with no guard to name. It takes what [`range!`] takes.
///
/// ```
/// fn decode(frame: &[u8]) {
///     rangemark::scope!("decode", bytes = frame.len());
///     // …
/// }
/// # decode(&[]);
/// ```
#[macro_export]
macro_rules! scope {
    ($($annotation:tt)+) => { let __rangemark_guard = $crate::__parse!(range, $($annotation)+); };
}

/// Begins a [`Task`](crate::Task). It takes what [`range!`] takes.
///
/// ```
/// let request = rangemark::task!("request", id = 17, path = "/index.html");
/// ```
#[macro_export]
macro_rules! task {
    ($($annotation:tt)+) => { $crate::__parse!(task, $($annotation)+) };
}

/// Notes an instant. It takes what [`range!`] takes.
///
/// ```
/// rangemark::mark!("retry", attempt = 2);
/// ```
#[macro_export]
macro_rules! mark {
    ($($annotation:tt)+) => { $crate::__parse!(mark, $($annotation)+) };
}

// Fills in the domain, and tells a literal name from a computed one.
#[doc(hidden)]
#[macro_export]
macro_rules! __parse {
    ($kind:ident, domain: $domain:expr, $name:literal $(, $key:ident = $value:expr)* $(,)?) => {
        $crate::__annotate!($kind, $domain, literal $name, $($key = &$value,)*)
    };
    ($kind:ident, domain: $domain:expr, $name:expr $(, $key:ident = $value:expr)* $(,)?) => {
        $crate::__annotate!($kind, $domain, computed $name, $($key = &$value,)*)
    };
    ($kind:ident, domain: $($rest:tt)*) => {
        ::core::compile_error!("expected an optional `domain: DOMAIN`, a name, then any `key = value` pairs")
    };
    ($kind:ident, $($rest:tt)+) => { $crate::__parse!($kind, domain: $crate::__private::APP, $($rest)+) };
}

// `__annotate!(KIND, DOMAIN, FORM NAME, key = &value, …)`, where `KIND` is `range`, `task` or `mark`, and `FORM` is
// `literal`, `computed` or `function`. `#[traced]` calls it too. The rules that begin with `@` are its parts, and the
// last three choose the shortest code for the case. When off, each is a load and a branch: no call, and no thread-local.
#[doc(hidden)]
#[macro_export]
macro_rules! __annotate {
    (@name literal $name:expr) => { $crate::__private::CallsiteName::Literal($name) };
    (@name computed $name:expr) => { $crate::__private::CallsiteName::Computed };
    (@name function $name:expr) => {{
        fn __rangemark() -> &'static str {
            ::core::any::type_name_of_val(&__rangemark)
        }
        $crate::__private::CallsiteName::Function($name, __rangemark)
    }};

    (@site $domain:expr, $form:ident $name:expr) => {{
        static __RANGEMARK_SITE: $crate::__private::Callsite = $crate::__private::Callsite::new(
            &$domain,
            $crate::__annotate!(@name $form $name),
            ::core::module_path!(),
            ::core::file!(),
            ::core::line!(),
        );
        $crate::__private::Callsite::visit(&__RANGEMARK_SITE)
    }};

    (@wanted $visit:ident, computed $name:expr) => {
        if $visit.has_listener() { $visit.wanted_as_copy(&$name) } else { ::core::option::Option::None }
    };
    (@wanted $visit:ident, $form:ident $name:expr) => { $visit.wanted() };

    (@key $key:ident) => {{
        static __RANGEMARK_KEY: $crate::__private::ArgumentKey = $crate::__private::ArgumentKey::new(::core::stringify!($key));
        &__RANGEMARK_KEY
    }};

    (@general $kind:ident, $domain:expr, $form:ident $name:expr, $($key:ident = $value:expr,)*) => {{
        let __rangemark_visit = $crate::__annotate!(@site $domain, $form $name);
        if __rangemark_visit.is_on() {
            match $crate::__annotate!(@wanted __rangemark_visit, $form $name) {
                ::core::option::Option::Some(__rangemark_wanted) => {
                    __rangemark_wanted.$kind(&[$($crate::__annotate!(@key $key).with($value)),*])
                }
                ::core::option::Option::None => __rangemark_visit.$kind(),
            }
        } else {
            __rangemark_visit.$kind()
        }
    }};

    ($kind:ident, $domain:expr, computed $name:expr,) => {{
        let __rangemark_visit = $crate::__annotate!(@site $domain, computed $name);
        if __rangemark_visit.is_on() && __rangemark_visit.has_listener() {
            match __rangemark_visit.wanted_as(&$name) {
                ::core::option::Option::Some(__rangemark_wanted) => __rangemark_wanted.$kind(&[]),
                ::core::option::Option::None => __rangemark_visit.$kind(),
            }
        } else {
            __rangemark_visit.$kind()
        }
    }};
    (range, $domain:expr, $form:ident $name:expr,) => {
        $crate::__annotate!(@site $domain, $form $name).plain_range()
    };
    ($kind:ident, $($rest:tt)+) => { $crate::__annotate!(@general $kind, $($rest)+) };
}
