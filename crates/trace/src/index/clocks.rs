//! Putting all files on one clock: `CLOCK_BOOTTIME` of the host that booted first. Other hosts are placed by wall time.

use rangemark_format::header::Anchor;

use super::file::IndexedFile;
use crate::clock::{HostClock, Point};
use crate::maps::{NumberMap, index_of_numbers};
use crate::sort::sort_by;

/// What the files of one boot, with one kind of tick, tell about their clock.
#[derive(Default)]
struct ClockEvidence {
    boot: usize,
    ticks_are_ns: bool,
    anchors: Vec<Anchor>,
    points: Vec<Point>,
}

pub(super) struct FittedClocks {
    pub clocks: Vec<HostClock>,
    /// The wall time of the first boot. Imports have none.
    pub first_boot_ns: Option<u64>,
}

/// Gives each file the index of its clock.
pub(super) fn fit(files: &mut [IndexedFile]) -> FittedClocks {
    let mut boot_indices = NumberMap::default();
    let mut clock_indices = NumberMap::default();
    // By boot: the wall time at which it was, according to each anchor.
    let mut estimates: Vec<Vec<u64>> = Vec::new();
    let mut evidence: Vec<ClockEvidence> = Vec::new();
    for file in &mut *files {
        let boot = index_of_numbers(&mut boot_indices, [file.boot_key, 0], estimates.len());
        if boot == estimates.len() {
            estimates.push(Vec::new());
        }
        file.clock =
            index_of_numbers(&mut clock_indices, [file.boot_key, file.ticks_are_ns.into()], evidence.len());
        if file.clock == evidence.len() {
            evidence.push(ClockEvidence {
                boot,
                ticks_are_ns: file.ticks_are_ns,
                ..ClockEvidence::default()
            });
        }
        let of_clock = &mut evidence[file.clock];
        for anchor in &file.anchors {
            estimates[boot].push(anchor.real_ns.saturating_sub(anchor.boot_ns));
            of_clock.anchors.push(*anchor);
        }
        for stream in &file.streams {
            for block in &stream.blocks {
                if block.head.boot_ns != 0 {
                    of_clock.points.push(Point { x: block.head.first_tick, y: block.head.boot_ns });
                }
            }
        }
    }

    let mut first_boot_ns = None;
    for of_boot in &mut estimates {
        sort_by(of_boot, u64::cmp);
        if let Some(boot_ns) = median(of_boot) {
            first_boot_ns = Some(boot_ns.min(first_boot_ns.unwrap_or(boot_ns)));
        }
    }
    let mut clocks = Vec::new();
    for ClockEvidence { boot, ticks_are_ns, anchors, points } in &mut evidence {
        let offset_ns = median(&estimates[*boot]).unwrap_or(0).saturating_sub(first_boot_ns.unwrap_or(0));
        clocks.push(HostClock::fit(*ticks_are_ns, anchors, std::mem::take(points), offset_ns));
    }
    join_imports(files, &mut clocks);
    FittedClocks { clocks, first_boot_ns }
}

fn median(sorted: &[u64]) -> Option<u64> {
    sorted.get(sorted.len() / 2).copied()
}

/// An import has bare `CLOCK_BOOTTIME`. It joins the recorded process that had its pid at that time.
fn join_imports(files: &mut [IndexedFile], clocks: &mut Vec<HostClock>) {
    for index in 0..files.len() {
        if !files[index].about.imported {
            continue;
        }
        let Some(recording) = recording_of(&files[index], files, clocks) else { continue };
        let process_key = recording.process_key;
        clocks.push(HostClock { offset_ns: clocks[recording.clock].offset_ns, ..HostClock::default() });
        files[index].process_key = process_key;
        files[index].clock = clocks.len() - 1;
    }
}

fn recording_of<'a>(
    import: &IndexedFile,
    files: &'a [IndexedFile],
    clocks: &[HostClock],
) -> Option<&'a IndexedFile> {
    let imported_ns = import.ticks();
    for file in files {
        if !file.about.imported && file.about.pid == import.about.pid {
            let curve = &clocks[file.clock].tick_to_boot;
            let ticks = file.ticks();
            if curve.at(*ticks.start()) <= *imported_ns.end()
                && *imported_ns.start() <= curve.at(*ticks.end())
            {
                return Some(file);
            }
        }
    }
    None
}
