//! `rangemark_site_`: from a place in the caller's source, and a text, to the name of an event.

use rangemark::__engine as engine;
use rangemark_recorder::{self as recorder, AtomicRef, EventName, Name, Source};

use crate::text::ForeignText;

/// It lies in a `static` of the caller's, or on its stack. The two caches start as null.
#[repr(C)]
pub struct Callsite<'a> {
    /// The entry for a fixed name, once it has been looked up.
    fixed_name: AtomicRef<Name>,
    /// Otherwise, the scope in which each text is looked up.
    scope: AtomicRef<Name>,
    /// Each of these may be null or empty.
    domain: ForeignText<'a>,
    file: ForeignText<'a>,
    line: u32,
    /// Whether every call from here has the same text.
    has_fixed_name: u32,
}

static_assertions::assert_eq_size!(Callsite<'_>, [u64; 7]);

impl Callsite<'_> {
    #[inline(always)]
    pub fn fixed_name(&self) -> Option<&'static Name> {
        self.fixed_name.get()
    }

    /// `None` if nobody listens or the filter excludes it.
    #[inline(always)]
    pub fn name<'a>(&self, text: ForeignText<'a>) -> Option<EventName<'a>> {
        let name = match (self.fixed_name(), self.scope.get()) {
            (Some(name), _) => EventName::Interned(name),
            (None, Some(scope)) => recorder::event_name(scope, text.required()),
            (None, None) => self.look_up(text)?,
        };
        if name.is_wanted() { Some(name) } else { None }
    }

    /// Starts up if need be, and fills one of the caches. Threads that race store the same entry.
    #[inline(never)]
    fn look_up<'a>(&self, text: ForeignText<'a>) -> Option<EventName<'a>> {
        if !engine::is_anyone_listening() {
            return None;
        }
        let domain = engine::domain_of(Source::C, self.domain.get().unwrap_or_default());
        let file = self.file.get().unwrap_or_default();
        let site = recorder::Site { module: b"", file, line: self.line, is_function: false };
        if let (Some(text), 1..) = (text.get(), self.has_fixed_name) {
            let name = recorder::site(domain, text, site);
            self.fixed_name.set(name);
            return Some(name.into());
        }
        let scope = if file.is_empty() { domain } else { recorder::site_scope(domain, site) };
        self.scope.set(scope);
        Some(recorder::event_name(scope, text.required()))
    }
}
