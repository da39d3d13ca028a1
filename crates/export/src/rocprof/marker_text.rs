//! rocprofv3's tables have a marker's text as the program wrote it, and scripts look for `seq = ` in it.
//! So the [fields](rangemark_format::fields) that became arguments go back in.

use rangemark_format::fields::{PYTORCH_KEYS, XLA_SUBJECTS};
use rangemark_trace::{Event, Source, Trace};

/// The text of a roctx marker; `None` if that is just its name.
pub fn with_fields(trace: &Trace, event: &Event<'_>) -> Option<String> {
    let name = trace.name(event.name);
    // roctx has no arguments of its own.
    if name.source != Source::Roctx || event.details.args.is_empty() {
        return None;
    }
    let fields = event.details.args.iter().map(|(key, value)| (trace.name(*key).text.as_str(), value));
    if fields.clone().all(|(key, _)| PYTORCH_KEYS.contains(&key)) {
        return Some(fields.fold(name.text.clone(), |text, (key, value)| format!("{text}, {key} = {value}")));
    }
    let subject = XLA_SUBJECTS.iter().find_map(|key| trace.arg(event, key)).map(ToString::to_string);
    let head = name.text.strip_suffix(&subject.unwrap_or_default()).filter(|head| head.ends_with(':'));
    let list: Vec<_> = fields.map(|(key, value)| format!("{key}={value}")).collect();
    Some(format!("{}#{}#", head.unwrap_or(&name.text), list.join(",")))
}
