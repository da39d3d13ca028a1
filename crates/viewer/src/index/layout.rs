//! What a page must know before it asks for any picture: the processes, their tracks, and the notes.

use rangemark_analysis::{Scope, report};
use rangemark_trace::text::{shorten, units};
use rangemark_trace::{Ending, Selection, Trace};
use serde_json::{Value, json};

use super::build::Overview;
use super::gaps::{self, Gap, GapReason};
use super::tracks::{TimelineIndex, Track, TrackKind, sum};

const MAX_TITLE_WIDTH: usize = 120;

impl TimelineIndex {
    /// As `Layout` in `web/types.d.ts`, with all lanes, or with so many of each track.
    pub fn layout(&self, trace: &Trace, selection: &Selection, kept: Option<&[usize]>) -> Value {
        let mut with_unknown_pauses = 0;
        let mut listed = Vec::new();
        for (index, tracks) in self.processes.iter().enumerate() {
            let own_tracks = Vec::from_iter(tracks.tracks.clone().filter_map(|index| match kept {
                Some(kept) => (kept[index] > 0).then(|| self.track(&self.tracks[index], kept[index])),
                None => Some(self.track(&self.tracks[index], self.tracks[index].lanes.len())),
            }));
            if own_tracks.is_empty() && kept.is_some() {
                continue;
            }
            let process = &trace.processes[index];
            let pauses = gaps::pauses(trace, index);
            with_unknown_pauses += u64::from(pauses.has_more);
            listed.push(json!({
                "key": tracks.key,
                "title": tracks.title,
                "host": process.host,
                "end": self.clock.to_page(process.shifted_last_ns()),
                "ending": match process.ending {
                    ending if ending.may_be_running() => Some("running"),
                    Ending::CutShort if tracks.has_unfinished => Some("cut short"),
                    Ending::Unknown { .. } if tracks.has_unfinished => Some("last record"),
                    Ending::Copied => Some("snapshot"),
                    _ => None,
                },
                "gaps": self.gaps(&pauses.gaps),
                "tracks": own_tracks,
            }));
        }

        let mut notes = Scope::of(trace, selection).notes();
        notes.extend_from_slice(&self.findings.notes);
        if with_unknown_pauses > 0 {
            let words =
                "process{|es} {was|were} paused at times that the trace does not have, which are not marked";
            notes.push(units::inflected(with_unknown_pauses, words));
        }
        json!({
            "start": self.clock.to_page(self.span_ns.start),
            "end": self.clock.to_page(self.span_ns.end),
            "first_view": self.clock.to_page(self.first_view_ns()),
            "is_running": trace.processes.iter().any(|process| process.ending.may_be_running()),
            "about": report::header(trace),
            "notes": notes,
            "overview": {
                "start": self.clock.to_page(self.overview.from_ns),
                "step": 1_u64 << self.overview.shift,
                "counts": self.overview.counts,
            },
            "processes": listed,
        })
    }

    /// A flight recorder may have kept one second of a day. That is shown first, unless most events are older.
    fn first_view_ns(&self) -> u64 {
        let dropped =
            self.tracks.iter().flat_map(|track| &track.gaps).filter(|gap| gap.reason == GapReason::Dropped);
        let kept_ns = dropped.map(|gap| gap.to_ns).min().unwrap_or(0).min(self.span_ns.end);
        let Overview { from_ns, shift, counts } = &self.overview;
        let (earlier, later) =
            counts.split_at(counts.len().min((kept_ns.saturating_sub(*from_ns) >> shift) as usize));
        if earlier.iter().sum::<u64>() > later.iter().sum() {
            return self.span_ns.start;
        }
        kept_ns.saturating_sub((self.span_ns.end - kept_ns) / 5).max(self.span_ns.start)
    }

    fn track(&self, track: &Track, lanes: usize) -> Value {
        let all = sum(track.lanes.iter().flatten());
        let mut fields = json!({
            "key": track.key,
            "title": shorten(&track.title, MAX_TITLE_WIDTH),
            "kind": track.kind,
            "lanes": lanes,
            "events": all.count,
            "gaps": self.gaps(&track.gaps),
        });
        if track.kind == TrackKind::Counter {
            fields["values"] = json!([all.low, all.high]);
        }
        fields
    }

    fn gaps(&self, gaps: &[Gap]) -> Value {
        let gap = |gap: &Gap| {
            let [from, to] = [gap.from_ns, gap.to_ns].map(|ns| self.clock.to_page(ns));
            json!({ "from": from, "to": to, "reason": gap.reason })
        };
        gaps.iter().map(gap).collect()
    }
}
