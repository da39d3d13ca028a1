//! The job that is watched, and the pausing of its recording.

use std::path::PathBuf;
use std::sync::atomic::AtomicU64;

use anyhow::Result;
use rangemark_analysis::live::{Frame, FrameOptions, LiveJob};
use rangemark_format::control;
use rangemark_trace::Process;

use crate::commands::pause;
use crate::input::with_progress;
use crate::system::{host_name, unix_ns};

pub struct Watch {
    job: LiveJob,
    pub options: FrameOptions,
}

impl Watch {
    /// The first reading may be long, so it has a progress bar.
    pub fn start(paths: Vec<PathBuf>, options: FrameOptions) -> Result<Self> {
        let mut job = LiveJob::new(paths);
        let now_ns = unix_ns();
        let part = job.open_next()?;
        with_progress(&part, |progress| job.add(&part, progress, now_ns))?;
        Ok(Self { job, options })
    }

    pub fn refresh(&mut self) -> Result<()> {
        let now_ns = unix_ns();
        let part = self.job.open_next()?;
        self.job.add(&part, &AtomicU64::new(0), now_ns)
    }

    pub fn frame(&self) -> Frame {
        let mut frame = Frame::new(&self.job, &self.options);
        if self.is_paused() {
            frame.header[0] += "; recording is paused";
        }
        frame
    }

    /// The control pages of other hosts cannot be reached.
    fn running_here(&self) -> impl Iterator<Item = &Process> {
        let host = host_name();
        self.job.running().filter(move |process| process.host == host)
    }

    fn is_paused(&self) -> bool {
        self.running_here()
            .any(|process| pause::read_state(process).is_ok_and(|state| state == control::PAUSED))
    }

    pub fn toggle_recording(&self) -> Result<()> {
        let state = if self.is_paused() { control::RUNNING } else { control::PAUSED };
        self.running_here().try_for_each(|process| pause::write_state(process, state))
    }
}
