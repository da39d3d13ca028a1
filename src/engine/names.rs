//! The three forms in which an annotation holds its name: [`NameRef`], the recorder's [`EventName`], and [`OwnedName`].

use rangemark_recorder::text::Text;
use rangemark_recorder::{self as recorder, EventName};

/// An entry of the recorder's name table.
pub type NameRef = &'static recorder::Name;

/// A name that outlives the text that it was made from, so that the arguments after it may change that text.
#[expect(clippy::large_enum_variant, reason = "an annotation may not allocate")]
pub enum OwnedName {
    Interned(NameRef),
    Inline { scope: NameRef, text: Text<256> },
}

impl OwnedName {
    /// A text that is too long to copy gets an entry in the table.
    #[inline]
    pub(super) fn new(name: EventName<'_>) -> Self {
        if let EventName::Inline(scope, borrowed) = name {
            let mut text = Text::new();
            text.push(borrowed);
            if !text.is_cut() {
                return Self::Inline { scope, text };
            }
        }
        Self::Interned(name.intern())
    }
}

/// Lets a generic function drop the cases that its form of name cannot have.
pub trait AnyName {
    fn get(&self) -> EventName<'_>;
}

impl AnyName for NameRef {
    #[inline(always)]
    fn get(&self) -> EventName<'_> {
        EventName::Interned(self)
    }
}

impl AnyName for EventName<'_> {
    #[inline(always)]
    fn get(&self) -> EventName<'_> {
        *self
    }
}

impl AnyName for OwnedName {
    #[inline(always)]
    fn get(&self) -> EventName<'_> {
        match self {
            Self::Interned(name) => EventName::Interned(name),
            Self::Inline { scope, text } => EventName::Inline(scope, text.as_bytes()),
        }
    }
}
