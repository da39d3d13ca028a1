//! A trace, and the part of it that the user asked for.

use std::io;
use std::path::PathBuf;

use rangemark_analysis::profile::{Profile, Samples};
use rangemark_trace::chunks::ExportInput;
use rangemark_trace::{Selection, Source, Trace};

use super::progress::with_progress;

pub struct Opened {
    pub trace: Trace,
    pub selection: Selection,
    /// Its stack samples, if it has any and they were asked for.
    pub samples: Option<Samples>,
    /// The folders and files that it was opened from.
    paths: Vec<PathBuf>,
}

impl Opened {
    /// With every event selected.
    pub fn whole(trace: Trace, paths: Vec<PathBuf>) -> Self {
        Self { trace, selection: Selection::default(), samples: None, paths }
    }

    /// Runs an analysis or an exporter on the selected events, under a progress bar.
    pub fn read<T>(&self, read: impl FnOnce(ExportInput<'_>) -> T) -> T {
        let Self { trace, selection, .. } = self;
        with_progress(trace, |progress| read(ExportInput { trace, selection, progress }))
    }

    /// Finds the range of each sample, if there are any.
    pub fn profile(&self) -> io::Result<Option<Profile<'_>>> {
        self.samples.as_ref().map(|samples| self.read(|input| Profile::read(input, samples))).transpose()
    }

    /// The name of the first folder or file.
    pub fn title(&self) -> String {
        let first = self.paths[0].canonicalize().unwrap_or_default();
        first.file_name().unwrap_or("trace".as_ref()).to_string_lossy().into_owned()
    }
}

impl From<Opened> for rangemark_viewer::Input {
    fn from(opened: Opened) -> Self {
        Self {
            title: opened.title(),
            trace: opened.trace,
            selection: opened.selection,
            samples: opened.samples,
        }
    }
}

/// The names of calls and copies stay as they are.
pub fn shorten_kernel_names(trace: &mut Trace) {
    for name in &mut trace.names {
        let may_be_kernel = match name.source {
            Source::Hip | Source::LevelZero => {
                !name.domain.is_empty() && !name.text.starts_with("zeCommandList")
            }
            Source::Cuda => {
                name.text.ends_with(')')
                    && !name.text.starts_with("Memcpy ")
                    && !name.text.starts_with("Memset ")
            }
            _ => false,
        };
        if may_be_kernel {
            name.text = rangemark_export::rocprof::bare_kernel_name(&name.text).into();
        }
    }
}
