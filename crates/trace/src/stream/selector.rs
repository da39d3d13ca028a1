//! A [`Selection`], worked out for one trace, so that testing an event takes a look-up and a few comparisons.

use std::sync::atomic::AtomicBool;

use rangemark_format::{Kind, filter};

use crate::model::{Event, NameId};
use crate::sink::Selection;
use crate::trace::Trace;

pub(crate) struct Selector<'a> {
    pub trace: &'a Trace,
    pub names: &'a SelectedNames,
    pub times: TimeSelector,
    /// `None` reads every block.
    pub seek: Option<Seek<'a>>,
    pub keyed_records_ns: Option<(u64, u64)>,
    pub discard_reversed: bool,
    pub with_untimed_work: bool,
    pub cancelled: &'a AtomicBool,
}

/// The stretches of time whose blocks are to be read.
#[derive(Clone, Copy)]
pub(crate) struct Seek<'a> {
    #[cfg_attr(not(feature = "seek"), expect(dead_code))]
    pub windows: &'a [(u64, u64)],
    /// Whether a range that reaches past them must keep its true figures.
    pub keeps_edges: bool,
}

/// What the filter admits, by name.
pub(crate) struct SelectedNames {
    /// The kind of a range with that name, or `None` if it is left out.
    pub range_kinds: Vec<Option<Kind>>,
    /// A bit for each kind that is not left out.
    kinds: Vec<u16>,
    #[cfg_attr(not(feature = "seek"), expect(dead_code))]
    pub admits_all: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct TimeSelector {
    from_ns: u64,
    pub to_ns: u64,
    min_duration_ns: u64,
    /// Whether those three leave nothing out.
    pub selects_all: bool,
    /// Whether times stop a nanosecond outside the window. What lies beyond then has no length, and is not selected.
    pub is_clipped: bool,
}

impl TimeSelector {
    fn new(selection: &Selection) -> Self {
        let Selection { from_ns, to_ns, min_duration_ns, is_clipped, .. } = *selection;
        Self {
            from_ns: from_ns.unwrap_or(0).saturating_add(is_clipped.into()),
            to_ns: to_ns.unwrap_or(u64::MAX).saturating_sub(is_clipped.into()),
            min_duration_ns,
            selects_all: selection.selects_all_times(),
            is_clipped,
        }
    }

    #[inline(always)]
    pub fn selects(&self, start_ns: u64, end_ns: u64) -> bool {
        self.selects_all
            || (end_ns >= self.from_ns && start_ns <= self.to_ns && end_ns - start_ns >= self.min_duration_ns)
    }

    pub fn clipped(&self, ns: u64) -> u64 {
        if self.is_clipped { ns.max(self.from_ns - 1).min(self.to_ns + 1) } else { ns }
    }

    pub fn clip(&self, event: &mut Event<'_>) {
        if !self.is_clipped {
            return;
        }
        event.start_ns = self.clipped(event.start_ns);
        event.end_ns = self.clipped(event.end_ns);
        event.unfinished = false;
    }
}

impl SelectedNames {
    pub fn new(trace: &Trace, selection: &Selection) -> Self {
        let mut kinds = Vec::with_capacity(trace.names.len());
        let mut range_kinds = Vec::with_capacity(trace.names.len());
        for (index, name) in trace.names.iter().enumerate() {
            let texts: &[&[u8]] = match &name.site {
                Some(site) => &[name.text.as_bytes(), name.domain.as_bytes(), site.module.as_bytes()],
                None => &[name.text.as_bytes(), name.domain.as_bytes()],
            };
            let mut admitted = 0;
            if filter::admits(selection.filter.as_bytes(), texts) {
                admitted = !selection.left_out.get(index).unwrap_or(&0);
            }
            let range_kind = if name.source.is_gpu_runtime() { Kind::Api } else { Kind::Range };
            range_kinds.push(if has_kind(admitted, range_kind) { Some(range_kind) } else { None });
            kinds.push(admitted);
        }
        Self { range_kinds, kinds, admits_all: selection.filter.is_empty() && selection.left_out.is_empty() }
    }
}

impl<'a> Selector<'a> {
    pub fn new(trace: &'a Trace, selection: &'a Selection, names: &'a SelectedNames) -> Self {
        Self {
            trace,
            names,
            times: TimeSelector::new(selection),
            seek: None,
            keyed_records_ns: selection.keyed_records_ns,
            discard_reversed: selection.discard_reversed,
            with_untimed_work: selection.with_untimed_work,
            cancelled: &selection.cancelled,
        }
    }

    /// The kind of a range with this name, or `None` if it is left out.
    pub fn range_kind(&self, name: NameId) -> Option<Kind> {
        *self.names.range_kinds.get(name.0 as usize)?
    }

    pub fn admits(&self, kind: Kind, name: NameId) -> bool {
        has_kind(*self.names.kinds.get(name.0 as usize).unwrap_or(&0), kind)
    }
}

fn has_kind(kinds: u16, kind: Kind) -> bool {
    kinds >> kind as u16 & 1 == 1
}
