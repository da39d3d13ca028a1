//! The sampler's part in a launch. If it fails, one line says why, and the program runs all the same.

use std::io;

use rangemark_sampler::{PreparedSampler, RunningSampler, SamplerOptions, SizeLimit};

use super::options::{LaunchOptions, inherited_settings, warn};
use super::run_note::RunNote;

/// Call it just before the program is started. `None` unless samples were asked for.
pub fn prepare(options: &LaunchOptions, note: &RunNote) -> Option<PreparedSampler> {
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
    or_warn(PreparedSampler::new(SamplerOptions { hz, stem: note.stem(), limit, host, rank }))
}

pub fn start(sampler: PreparedSampler, pid: u32) -> Option<RunningSampler> {
    or_warn(sampler.start(pid))
}

fn or_warn<T>(result: io::Result<T>) -> Option<T> {
    result.inspect_err(|error| warn(format_args!("no samples: {error}"))).ok()
}
