//! OTF2 archives, as release 3.0 of the OTF2 library writes them.
//!
//! ```text
//! results.otf2      the anchor: versions, chunk sizes and counts
//! results.def       global definitions: strings, regions, attributes, metrics, processes and locations
//! results/ID.evt    the events of one location, in time order: enters, leaves and metrics
//! results/ID.def    that location's own definitions, of which there are none
//! ```
//!
//! Events refer to definitions by id. The sinks write their locations' files side by side, and add a definition
//! under a lock when they first need it. The locations' definitions and the anchor come last, since they
//! hold counts.
//!
//! The events of a location must nest. So each thread is a location, and so is each lane of what does not nest
//! on a thread. With two files for each, a trace that has very many tasks open at once is refused.
//!
//! The bytes are written here because no crate does it, and users should not have to install the C library.
//! The layout has no published specification; the system tests have that library read what is written.
//!
//! Each module uses only those before it: `encoding`, `definitions`, `events`.

mod definitions;
mod encoding;
mod events;

use std::path::Path;
use std::{fs, io};

use rangemark_trace::Findings;
use rangemark_trace::chunks::ExportInput;
use rangemark_trace::timeline::{Timeline, TimelineOptions};

use events::{Archive, Otf2Sink};

/// What [`write()`] puts in its folder. They may be renamed, as long as they keep one stem.
pub const FILES: [&str; 3] = ["results", "results.def", "results.otf2"];

/// Writes the events, except marks, which rocprofv3 leaves out too. After an error, the folder is of no use.
pub fn write(input: ExportInput<'_>, options: TimelineOptions, folder: &Path) -> io::Result<Findings> {
    let [locations_folder, definitions_file, anchor_file] = FILES.map(|name| folder.join(name));
    fs::create_dir(&locations_folder)?;
    let timeline = Timeline::new(input.trace, options);
    let archive = Archive::new(&timeline, &locations_folder, &definitions_file);
    let findings = input.read(|| Otf2Sink::new(&archive), Otf2Sink::finish)?;
    archive.into_definitions().finish(&timeline, &anchor_file)?;
    Ok(findings)
}
