//! The sampler's part in a launch. If it fails, one line says why, and the program runs all the same.

use std::io;

use rangemark_sampler::{PreparedSampler, RunningSampler, SamplerOptions, SizeLimit};

use crate::launch::options::{LaunchOptions, inherited_settings, warn};
use crate::launch::run_note::RunNote;

/// A sampler that is prepared, or that runs.
pub struct Sampling<Stage = PreparedSampler>(Stage);

impl Sampling {
    /// Call it just before the program is started. `None` unless samples were asked for.
    pub fn prepare(options: &LaunchOptions, note: &RunNote) -> Option<Self> {
        let hz = options.sample_hz?;
        if !note.has_room() {
            return or_warn(Err(io::Error::other("the disk is nearly full")));
        }
        // The sampler warns through the recorder's log.
        let inherited = rangemark_recorder::configure(inherited_settings);
        let limit = match options.keep_last.or(inherited.keep_last) {
            Some(bytes) => SizeLimit::KeepLast(rangemark_format::limits::ring_size(bytes)),
            None => SizeLimit::Stop(options.max_size.unwrap_or(inherited.max_size)),
        };
        let (host, rank) = (note.run().host.clone(), note.run().rank);
        or_warn(PreparedSampler::new(SamplerOptions { hz, stem: note.stem(), limit, host, rank })).map(Self)
    }

    pub fn start(self, pid: u32) -> Option<Sampling<RunningSampler>> {
        or_warn(self.0.start(pid)).map(Sampling)
    }
}

impl Sampling<RunningSampler> {
    pub fn finish(self) {
        self.0.finish();
    }
}

fn or_warn<T>(result: io::Result<T>) -> Option<T> {
    result.inspect_err(|error| warn(format_args!("no samples: {error}"))).ok()
}
