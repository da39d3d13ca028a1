//! The bridge from `tracing`.
//!
//! A span may be a stretch of one thread or the life of a future, and only its close tells which. So each
//! begins a task, of which its entries are the polls. If the one entry turns out to have said everything,
//! the task is withdrawn and leaves a plain range. Until then a kill leaves both, so a request that hangs
//! after its first poll is seen.

mod fields;

use std::cell::RefCell;

use tracing_core::span::{Attributes, Id, Record};
use tracing_core::{Event, Metadata, Subscriber};
use tracing_subscriber::Layer;
use tracing_subscriber::layer::Context;
use tracing_subscriber::registry::LookupSpan;

use crate::{Range, engine};
use fields::Fields;

/// A `tracing-subscriber` layer that puts the spans of your dependencies on the same timeline.
///
/// A span that is entered once is a range. Any other, such as that of an instrumented future, is a task
/// from its creation to its close, with a range for each entry. An event is a mark, named by its place in
/// the source. The target is the domain, and fields are arguments, also those recorded later. The layer
/// filters nothing by level; give it a filter with `with_filter`.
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

/// What the layer keeps with each span.
struct Span {
    task: engine::Task,
    fields: Fields,
    entries: u64,
    /// A field was recorded that no entry has carried.
    has_news: bool,
}

fn name(metadata: &Metadata<'_>) -> Option<engine::Name> {
    let module = metadata.module_path().unwrap_or_default();
    let (file, line) = (metadata.file().unwrap_or_default(), metadata.line().unwrap_or_default());
    engine::foreign_name(metadata.target(), metadata.name(), module, file, line)
}

/// `tracing-log` sends all records of the `log` crate from one call site, and their own in fields.
fn name_of_log_record(metadata: &Metadata<'_>, fields: &mut Fields) -> Option<engine::Name> {
    let Some(target) = fields.take_text("log.target") else { return name(metadata) };
    let module = fields.take_text("log.module_path").unwrap_or_default();
    let file = fields.take_text("log.file").unwrap_or_default();
    let line = fields.take_unsigned("log.line").unwrap_or_default() as u32;
    let text = if file.is_empty() { metadata.name().to_owned() } else { format!("event {file}:{line}") };
    engine::foreign_name(&target, &text, &module, &file, line)
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for TracingLayer {
    #[allow(unreachable_code, unused_variables, reason = "a build with no backend has no tasks")]
    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
        let Some(name) = name(attributes.metadata()) else { return };
        let Some(span) = context.span(id) else { return };
        let mut fields = Fields::default();
        attributes.record(&mut fields);
        let mut extensions = span.extensions_mut();
        // A second layer of this type shares the first one's task.
        if extensions.get_mut::<Span>().is_none() {
            let task = engine::Task::begin_tentatively(name, &fields.arguments());
            extensions.insert(Span { task, fields, entries: 0, has_news: false });
        }
    }

    fn on_record(&self, id: &Id, values: &Record<'_>, context: Context<'_, S>) {
        let Some(span) = context.span(id) else { return };
        if span.extensions().get::<Span>().is_none() {
            return;
        }
        // Outside the lock: a value's `Debug` may use `tracing` too.
        let mut newer = Fields::default();
        values.record(&mut newer);
        let mut extensions = span.extensions_mut();
        let Some(span) = extensions.get_mut::<Span>() else { return };
        let arguments = newer.arguments();
        span.task.annotate(&arguments);
        let mut is_carried = false;
        let _ = ENTERED.try_with(|entered| {
            for (_, range) in entered.borrow().iter().filter(|(open, _)| open == id) {
                engine::annotate(range.open, &arguments);
                is_carried = true;
            }
        });
        span.has_news |= !is_carried;
        span.fields.update(newer);
    }

    fn on_enter(&self, id: &Id, context: Context<'_, S>) {
        if !engine::flag().is_on() {
            return;
        }
        let Some(span) = context.span(id) else { return };
        if let Some(span) = span.extensions_mut().get_mut::<Span>() {
            span.entries += 1;
            span.has_news = false;
            let range = Range::new(span.task.enter_with(&span.fields.arguments()));
            let _ = ENTERED.try_with(|entered| entered.borrow_mut().push((id.clone(), range)));
        }
    }

    fn on_exit(&self, id: &Id, _: Context<'_, S>) {
        let _range = ENTERED.try_with(|entered| {
            let mut entered = entered.borrow_mut();
            entered.iter().rposition(|(open, _)| open == id).map(|index| entered.remove(index))
        });
    }

    fn on_close(&self, id: Id, context: Context<'_, S>) {
        if !engine::flag().is_on() {
            return;
        }
        let Some(span) = context.span(&id).and_then(|span| span.extensions_mut().remove::<Span>()) else {
            return;
        };
        if span.entries == 1 && !span.has_news {
            span.task.withdraw();
        } else {
            span.task.end();
        }
    }

    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        if !engine::flag().is_on() {
            return;
        }
        let (metadata, mut fields) = (event.metadata(), Fields::default());
        let name = if metadata.target() == "log" {
            event.record(&mut fields);
            name_of_log_record(metadata, &mut fields)
        } else {
            // Fields are formatted only for what the filter lets through.
            name(metadata).inspect(|_| event.record(&mut fields))
        };
        if let Some(name) = name {
            engine::mark(name, &fields.arguments());
        }
    }
}
