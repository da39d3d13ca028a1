//! One sampled thread. The samples of a wait are added up while it lasts, and written together.

use std::mem;

use rangemark_format::samples::{EMPTY_STACK, Sample, ThreadActivity};

use crate::waiting::{RunCount, ThreadProbe};
use crate::writer::{SampleWriter, WrittenThread};

/// How many samples a look at a thread stands for.
#[derive(Clone, Copy)]
pub struct LookWeight {
    pub periods: u32,
    /// Further periods, during which the launcher did not run. They count only for a thread that has not run either.
    pub missed: u32,
}

pub struct Thread {
    pub written: WrittenThread,
    pub probe: Option<ThreadProbe>,
    pub wait: Option<Wait>,
    pub looks: u64,
    pub refusals: u32,
    /// It is kept for one more round, since its last perf events may be yet to come.
    pub is_gone: bool,
}

/// A thread's stay in one blocking call.
pub struct Wait {
    /// The samples that have not been written yet.
    pub sample: Sample,
    /// The file in which the sample's stack has its number.
    pub file_number: u32,
    pub run_count: Option<RunCount>,
}

impl Thread {
    pub fn sample(&self, stack: u32, activity: ThreadActivity, count: u32, ns: u64) -> Sample {
        Sample { thread: self.written.about.number, stack, activity, count, ns, span_ns: 0 }
    }

    pub fn rename(&mut self, name: String) {
        if mem::replace(&mut self.written.about.name, name) != self.written.about.name {
            self.written.in_file = 0;
        }
    }

    /// If the thread has not run since it was seen blocked, this adds to that wait.
    pub fn is_still_waiting(
        &mut self,
        run_count: &Option<RunCount>,
        weight: LookWeight,
        writer: &SampleWriter,
    ) -> bool {
        let Some(wait) = &mut self.wait else { return false };
        if run_count.is_none() || wait.run_count != *run_count || wait.file_number != writer.file_number {
            return false;
        }
        let now = rangemark_recorder::boot_ns();
        if wait.sample.count == 0 {
            wait.sample.ns = now;
        }
        wait.sample.count += weight.periods + weight.missed;
        wait.sample.span_ns = (now - wait.sample.ns).try_into().unwrap_or(u32::MAX);
        true
    }

    /// A reader finds a process by its pid and its last sample, which may be long before its first annotation.
    pub fn end(&mut self, writer: &mut SampleWriter) {
        self.write_wait(writer);
        if !mem::replace(&mut self.is_gone, true) && self.written.about.tid == self.written.about.pid {
            let last = self.sample(EMPTY_STACK, ThreadActivity::Running, 0, rangemark_recorder::boot_ns());
            writer.add(&mut self.written, last);
        }
    }

    pub fn write_wait(&mut self, writer: &mut SampleWriter) {
        if let Some(wait) = self.wait.as_mut().filter(|wait| wait.sample.count > 0) {
            writer.add(&mut self.written, wait.sample);
            wait.sample.count = 0;
        }
    }
}
