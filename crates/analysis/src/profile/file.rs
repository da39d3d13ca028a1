//! Reading the sampler's files. One that is cut or damaged gives all that comes before the damage.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::Path;
use std::sync::Arc;

use rangemark_format::samples::{
    self, About, CHUNK_HEAD_SIZE, MAGIC, SampleRecord, SampledThread, SourceFrame, ThreadActivity,
    UNKNOWN_CALLERS,
};
use rustc_hash::FxHashMap;

use super::stacks::{Function, StackId, StackTree};

/// One or more samples of a thread that are alike.
#[derive(Clone, Copy)]
pub struct ThreadSample {
    /// Of the first, before the process's `shift_ns`.
    pub ns: u64,
    /// From the first to the last.
    pub span_ns: u32,
    pub count: u32,
    pub stack: StackId,
    pub activity: ThreadActivity,
}

/// What one launcher has written.
#[derive(Default)]
pub(super) struct SampledRun {
    pub about: About,
    /// By their numbers. The times are still those of the host's `CLOCK_BOOTTIME`.
    pub threads: BTreeMap<u32, (SampledThread, Vec<ThreadSample>)>,
    pub lost: u64,
    /// What the sampler said as it ran, and what has been found in reading.
    pub said: Vec<String>,
    pub notes: Vec<String>,
    /// The tree's location for each of the files'.
    locations: FxHashMap<u32, u32>,
    has_unnamed: bool,
    has_unknown: bool,
}

/// A record contradicts those before it.
struct Damaged;

impl SampledRun {
    /// Reads the files of samples that share these symbols.
    pub fn read(symbols: &Path, files: &[&Path], tree: &mut StackTree) -> Self {
        let mut run = Self::default();
        run.locations.insert(UNKNOWN_CALLERS, tree.unknown_callers);
        if symbols.exists() {
            run.read_symbols(symbols, tree);
        }
        for path in files {
            run.read_samples(path, tree);
        }
        if !files.iter().any(|path| path.with_extension("").extension() == Some("1".as_ref())) {
            run.notes.push("the flight recorder has dropped the oldest samples".into());
        }
        if run.has_unnamed {
            run.notes.push(format!(
                "some sampled code has no name, since {} is missing or incomplete",
                symbols.display()
            ));
        }
        if run.has_unknown {
            run.notes.push("the samples have records of a later release, which are left out".into());
        }
        run
    }

    fn read_symbols(&mut self, path: &Path, tree: &mut StackTree) {
        let mut texts: Vec<Arc<str>> = vec!["".into()];
        self.read_file(path, |run, record| {
            let text = |number: u32| texts.get(number as usize).cloned().ok_or(Damaged);
            match record {
                SampleRecord::Text(text) => texts.push(text.into()),
                SampleRecord::Location { number, library, frames } if !frames.is_empty() => {
                    let mut named = Vec::new();
                    for SourceFrame { name, file, line } in frames {
                        let function = Function { name: text(name)?, library: text(library)? };
                        named.push(tree.frame(function, text(file)?, line, !named.is_empty()));
                    }
                    run.locations.insert(number, tree.location(named));
                }
                _ => run.has_unknown = true,
            }
            Ok(())
        });
    }

    fn read_samples(&mut self, path: &Path, tree: &mut StackTree) {
        let mut stacks = vec![StackId::EMPTY];
        self.read_file(path, |run, record| {
            let stack = |number: u32| stacks.get(number as usize).copied().ok_or(Damaged);
            match record {
                SampleRecord::About(about) => run.about = about,
                SampleRecord::Thread(thread) => {
                    let known = run.threads.entry(thread.number).or_default();
                    known.0 = thread;
                }
                SampleRecord::Stack { caller, location } => {
                    let location = run.locations.get(&location).copied();
                    run.has_unnamed |= location.is_none();
                    stacks.push(tree.push(stack(caller)?, location.unwrap_or(tree.unnamed)).ok_or(Damaged)?);
                }
                SampleRecord::Sample(samples::Sample {
                    thread,
                    stack: number,
                    activity,
                    count,
                    ns,
                    span_ns,
                }) => {
                    let sample = ThreadSample { ns, span_ns, count, stack: stack(number)?, activity };
                    run.threads.get_mut(&thread).ok_or(Damaged)?.1.push(sample);
                }
                SampleRecord::Lost(count) => run.lost = run.lost.saturating_add(count),
                SampleRecord::Note(note) => run.said.push(note),
                _ => run.has_unknown = true,
            }
            Ok(())
        });
    }

    fn read_file(
        &mut self,
        path: &Path,
        mut take: impl FnMut(&mut Self, SampleRecord) -> Result<(), Damaged>,
    ) {
        if let Err(error) = for_each_record(path, &mut |record| take(self, record)) {
            self.notes.push(format!("{}: {error}", path.display()));
        }
    }
}

fn for_each_record(path: &Path, take: &mut dyn FnMut(SampleRecord) -> Result<(), Damaged>) -> io::Result<()> {
    let mut file = BufReader::new(File::open(path)?);
    let mut read = |size: usize| {
        let mut bytes = Vec::new();
        file.by_ref().take(size as u64).read_to_end(&mut bytes).map(|_| bytes)
    };
    if read(MAGIC.len())? != MAGIC {
        return Err(io::Error::other("skipped, it is not a file of rangemark's sampler"));
    }
    let damaged = || io::Error::other("it is cut or damaged, and is read only up to there");
    loop {
        let head = read(CHUNK_HEAD_SIZE)?;
        if head.is_empty() {
            return Ok(());
        }
        let records = read(samples::chunk_size(&head).ok_or_else(damaged)?)?;
        if !samples::is_intact(&head, &records) {
            return Err(damaged());
        }
        let mut rest = &records[..];
        while !rest.is_empty() {
            take(SampleRecord::take(&mut rest).ok_or_else(damaged)?).map_err(|Damaged| damaged())?;
        }
    }
}
