//! Stack samples as Perfetto's `PerfSample` packets, which it shows on a track beside each thread.
//!
//! They have a sequence of their own, in which each function is one frame, and each stack is defined before its first use.

use std::io;

use rangemark_analysis::profile::{FunctionId, Samples};
use rangemark_format::samples::ThreadActivity;
use rangemark_trace::ThreadId;
use rangemark_trace::chunks::{Chunks, Deliver, ExportInput};
use rangemark_trace::perfetto::proto::{Message, interned, packet};
use rangemark_trace::timeline::{Timeline, TimelineOptions};
use rustc_hash::FxHashMap;

/// Those of the events count from 1.
const SEQUENCE: u64 = 1 << 30;

// Fields of a packet, of its interned data, of a mapping, a frame and a stack there, and of a sample.
const PERF_SAMPLE: u32 = 66;
const FUNCTION_NAMES: u32 = 5;
const FRAMES: u32 = 6;
const STACKS: u32 = 7;
const MAPPING_PATHS: u32 = 17;
const MAPPINGS: u32 = 19;
const MAPPING_PATH: u32 = 7;
const FRAME_NAME: u32 = 2;
const FRAME_MAPPING: u32 = 3;
const FRAME_ADDRESS: u32 = 4;
const STACK_FRAME: u32 = 2;
const PID: u32 = 2;
const TID: u32 = 3;
const STACK: u32 = 4;
const CPU_MODE: u32 = 5;

pub(super) fn write(input: ExportInput<'_>, samples: &Samples, deliver: Deliver<'_>) -> io::Result<()> {
    let ExportInput { trace, selection, .. } = input;
    let timeline = Timeline::new(trace, TimelineOptions::default());
    let mut out = Chunks::new(deliver);
    out.bytes.packet(|packet| {
        packet.uint(packet::SEQUENCE, SEQUENCE);
        packet.uint(packet::SEQUENCE_FLAGS, packet::STATE_CLEARED);
    });
    define_functions(samples, &mut out);
    let mut stacks = FxHashMap::default();
    for (index, thread) in trace.threads.iter().enumerate() {
        let id = ThreadId(index as u32);
        for sample in samples.selected(id, trace, selection) {
            let next = stacks.len() as u64 + 1;
            let stack = *stacks.entry((sample.stack, sample.activity)).or_insert_with(|| {
                define(&mut out, STACKS, next, |stack| {
                    for frame in samples.drawn_frames(sample.stack, sample.activity) {
                        stack.uint(STACK_FRAME, frame_id(frame.function));
                    }
                });
                next
            });
            let step_ns = u64::from(sample.span_ns / (sample.count.max(2) - 1));
            for number in 0..u64::from(sample.count) {
                out.bytes.packet(|packet| {
                    packet.uint(packet::TIMESTAMP, sample.ns.saturating_add(number * step_ns));
                    packet.uint(packet::SEQUENCE, SEQUENCE);
                    packet.message(PERF_SAMPLE, |about| {
                        about.uint(PID, timeline.pids[thread.process].into());
                        about.uint(TID, timeline.tid(id).into());
                        about.uint(STACK, stack);
                        about.uint(CPU_MODE, if sample.activity == ThreadActivity::Running { 2 } else { 1 });
                    });
                });
                out.pass_on();
            }
        }
    }
    out.finish()
}

fn frame_id(function: FunctionId) -> u64 {
    u64::from(function.0) + 1
}

fn define_functions(samples: &Samples, out: &mut Chunks<'_>) {
    let mut libraries = FxHashMap::default();
    for (index, function) in samples.functions().iter().enumerate() {
        let next = libraries.len() as u64 + 1;
        let library = *libraries.entry(&function.library).or_insert_with(|| {
            define(out, MAPPING_PATHS, next, |path| path.text(interned::TEXT, &function.library));
            define(out, MAPPINGS, next, |mapping| mapping.uint(MAPPING_PATH, next));
            next
        });
        let id = frame_id(FunctionId(index as u32));
        define(out, FUNCTION_NAMES, id, |name| name.text(interned::TEXT, &function.name));
        define(out, FRAMES, id, |frame| {
            frame.uint(FRAME_NAME, id);
            frame.uint(FRAME_MAPPING, library);
            // Perfetto tells frames apart by their addresses.
            frame.uint(FRAME_ADDRESS, id);
        });
    }
}

fn define(out: &mut Chunks<'_>, table: u32, id: u64, fill: impl FnOnce(&mut Vec<u8>)) {
    out.bytes.packet(|packet| {
        packet.uint(packet::SEQUENCE, SEQUENCE);
        packet.message(packet::INTERNED_DATA, |data| {
            data.message(table, |entry| {
                entry.uint(interned::ID, id);
                fill(entry);
            });
        });
    });
    out.pass_on();
}
