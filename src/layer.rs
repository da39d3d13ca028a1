//! The bridge from `tracing`.

use std::cell::RefCell;
use std::fmt::{Debug, Write};

use tracing_core::field::{Field, Visit};
use tracing_core::span::{Attributes, Id, Record};
use tracing_core::{Event, Metadata, Subscriber};
use tracing_subscriber::Layer;
use tracing_subscriber::layer::Context;
use tracing_subscriber::registry::LookupSpan;

use crate::value::{Raw, ToRaw};
use crate::{Range, engine};

/// A `tracing-subscriber` layer that puts the spans of your dependencies on the same timeline.
///
/// Each entry into a span is a range, so an instrumented future has one for each poll and one
/// for its drop. An event is a mark, named by its place in the source. The target is the domain, and
/// fields are arguments. The layer filters nothing by level; give it a filter with `with_filter`.
///
/// ```
/// use tracing_subscriber::prelude::*;
///
/// tracing_subscriber::registry().with(rangemark::TracingLayer::new()).init();
/// ```
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct TracingLayer;

impl TracingLayer {
    /// The layer has no options of its own: `RANGEMARK` and `RANGEMARK_FILTER` apply to it.
    ///
    /// ```
    /// let layer = rangemark::TracingLayer::new();
    /// ```
    #[must_use]
    pub fn new() -> Self {
        Self
    }
}

thread_local! {
    /// Spans may be left in any order, and entered again while open.
    static ENTERED: RefCell<Vec<(Id, Range)>> = const { RefCell::new(Vec::new()) };
}

/// A span or event, as far as it is known.
struct Annotation {
    name: engine::Name,
    fields: Vec<(&'static str, Kept)>,
}

enum Kept {
    Number(Raw<'static>),
    Text(String),
}

impl Annotation {
    fn new(metadata: &'static Metadata<'static>) -> Option<Self> {
        let module = metadata.module_path().unwrap_or_default();
        let (file, line) = (metadata.file().unwrap_or_default(), metadata.line().unwrap_or_default());
        let name = engine::foreign_name(metadata.target(), metadata.name(), module, file, line)?;
        Some(Self { name, fields: Vec::new() })
    }

    fn arguments(&self) -> Vec<engine::Argument<'_>> {
        self.fields.iter().map(|(key, value)| engine::foreign_argument(key, value.to_raw())).collect()
    }

    fn keep(&mut self, field: &Field, value: Kept) {
        self.fields.retain(|(key, _)| *key != field.name());
        self.fields.push((field.name(), value));
    }
}

impl ToRaw for Kept {
    fn to_raw(&self) -> Raw<'_> {
        match self {
            Self::Number(number) => *number,
            Self::Text(text) => text.to_raw(),
        }
    }
}

impl Visit for Annotation {
    fn record_u64(&mut self, field: &Field, value: u64) {
        self.keep(field, Kept::Number(Raw::Unsigned(value)));
    }

    fn record_i64(&mut self, field: &Field, value: i64) {
        self.keep(field, Kept::Number(Raw::Signed(value)));
    }

    fn record_f64(&mut self, field: &Field, value: f64) {
        self.keep(field, Kept::Number(Raw::Float(value)));
    }

    fn record_bool(&mut self, field: &Field, value: bool) {
        self.keep(field, Kept::Number(Raw::Bool(value)));
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        self.keep(field, Kept::Text(value.to_owned()));
    }

    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        // `format!` would panic if the value's `Debug` fails.
        let mut text = String::new();
        let _ = write!(text, "{value:?}");
        self.keep(field, Kept::Text(text));
    }
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for TracingLayer {
    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
        let Some(mut annotation) = Annotation::new(attributes.metadata()) else { return };
        attributes.record(&mut annotation);
        if let Some(span) = context.span(id) {
            span.extensions_mut().replace(annotation);
        }
    }

    fn on_record(&self, id: &Id, values: &Record<'_>, context: Context<'_, S>) {
        let Some(span) = context.span(id) else { return };
        if let Some(annotation) = span.extensions_mut().get_mut::<Annotation>() {
            values.record(annotation);
        }
    }

    fn on_enter(&self, id: &Id, context: Context<'_, S>) {
        let Some(span) = engine::flag().is_on().then(|| context.span(id)).flatten() else { return };
        if let Some(annotation) = span.extensions().get::<Annotation>() {
            let range = Range::new(engine::begin(annotation.name, &annotation.arguments()));
            let _ = ENTERED.try_with(|entered| entered.borrow_mut().push((id.clone(), range)));
        }
    }

    fn on_exit(&self, id: &Id, _: Context<'_, S>) {
        let _range = ENTERED.try_with(|entered| {
            let mut entered = entered.borrow_mut();
            entered.iter().rposition(|(open, _)| open == id).map(|index| entered.remove(index))
        });
    }

    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        if let Some(mut annotation) = Annotation::new(event.metadata()) {
            event.record(&mut annotation);
            engine::mark(annotation.name, &annotation.arguments());
        }
    }
}
