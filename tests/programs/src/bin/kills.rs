//! `kills FOLDER RUNS SEED`: kills a recording child at random moments, and compares its trace, read
//! before and after each kill, with counters that the child keeps in a file of its own.
#![allow(unsafe_code)]

use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::Duration;
use std::{fs, process, thread};

use rangemark::{range, scope};
use rangemark_trace::{Event, Selection, Sink, Trace};

/// Lanes below this are one thread each. This one is a series of short threads.
const CHURN: usize = 2;
type Counters = [AtomicU64; CHURN + 1];

fn counters(path: &Path) -> &'static Counters {
    let file = fs::File::options().read(true).write(true).create(true).truncate(false).open(path).unwrap();
    if file.metadata().unwrap().len() == 0 {
        file.set_len(4096).unwrap();
    }
    let page = Box::leak(Box::new(memmap2::MmapRaw::map_raw(&file).unwrap()));
    // SAFETY: a page of the file is mapped for good, and any bytes are valid counters.
    unsafe { &*page.as_mut_ptr().cast() }
}

/// New names keep coming, so that kills land in their writes too.
fn name(lane: usize, index: u64) -> String {
    format!("{lane}-{}", index / 64)
}

fn child(counters: &'static Counters) {
    let one = move |lane: usize| {
        let index = counters[lane].load(SeqCst);
        drop(range!(&name(lane, index), lane = lane, index = index));
        counters[lane].store(index + 1, SeqCst);
    };
    for lane in 0..CHURN {
        thread::spawn(move || {
            scope!("outer");
            loop {
                one(lane);
            }
        });
    }
    loop {
        thread::spawn(move || (0..3).for_each(|_| one(CHURN))).join().unwrap();
    }
}

struct Seen<'a> {
    trace: &'a Trace,
    finished: [Vec<u64>; CHURN + 1],
    outers: usize,
}

impl Sink for Seen<'_> {
    fn event(&mut self, event: &Event<'_>) {
        let text = &self.trace.name(event.name).text;
        match &event.details.args[..] {
            _ if text == "outer" => self.outers += usize::from(event.unfinished),
            [(_, lane), (_, index)] => {
                let (lane, index) = (lane.as_u64().unwrap() as usize, index.as_u64().unwrap());
                assert_eq!(*text, name(lane, index), "misnamed");
                self.finished[lane].extend((!event.unfinished).then_some(index));
            }
            _ => assert!(
                self.trace.processes[0].ending != rangemark_trace::Ending::Exited && is_flight(),
                "{text} lost its arguments"
            ),
        }
    }
}

fn is_flight() -> bool {
    std::env::var_os("RANGEMARK_KEEP_LAST").is_some()
}

/// Gives the number of finished ranges, and whether the flight recorder had dropped any.
fn check(folder: &Path, counters: &Counters, dead: bool) -> (usize, bool) {
    let counts = || counters.each_ref().map(|counter| counter.load(SeqCst));
    let before = counts();
    let trace = match Trace::open(&[folder]) {
        Ok(trace) if !trace.processes.is_empty() => trace,
        _ => return (assert_eq!(before, [0; CHURN + 1], "no trace"), (0, false)).1,
    };
    let after = counts();
    let reading = trace
        .read(&Selection::default(), || Seen { trace: &trace, finished: Default::default(), outers: 0 })
        .unwrap();
    let findings = &reading.findings;
    assert!(findings.lost == 0 && (!findings.damaged || before == [0; CHURN + 1]), "{findings:?}");
    let wrapped = findings.notes.iter().any(|note| note.contains("flight recorder"));
    let mut total = 0;
    for lane in 0..=CHURN {
        let mut seen: Vec<u64> =
            reading.sinks.iter().flat_map(|sink| &sink.finished[lane]).copied().collect();
        seen.sort_unstable();
        total += seen.len();
        assert!(seen.windows(2).all(|pair| pair[0] != pair[1]), "lane {lane}: doubled");
        // A range may have ended just before its counter was raised.
        assert!(seen.last().is_none_or(|&last| last <= after[lane]), "lane {lane}: from the future");
        if !wrapped {
            assert!(
                seen.iter().copied().take(before[lane] as usize).eq(0..before[lane]),
                "lane {lane}: lost"
            );
        } else if lane < CHURN {
            assert!(seen.windows(2).all(|pair| pair[0] + 1 == pair[1]), "lane {lane}: a gap");
            assert!(
                seen.last().is_none_or(|last| last + 1 >= before[lane]),
                "lane {lane}: the newest are lost"
            );
        }
    }
    let (outers, started) = (
        reading.sinks.iter().map(|sink| sink.outers).sum::<usize>(),
        before[..CHURN].iter().filter(|&&count| count > 0),
    );
    assert!(outers <= CHURN && (outers >= started.count() || wrapped && !dead), "{outers} open outer ranges");
    (total, wrapped)
}

/// Kills its process when dropped, so that a failed check leaves nothing running.
struct Victim(process::Child);

impl Drop for Victim {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

fn main() {
    let arguments: Vec<String> = std::env::args().collect();
    let (base, folder) = (Path::new(&arguments[1]), Path::new(&arguments[1]).join("trace"));
    let counters = counters(&base.join("counters"));
    let [_, _, runs, seed] = &arguments[..] else { return child(counters) };
    let mut random = fastrand::Rng::with_seed(seed.parse().unwrap());
    let (mut ranges, mut wraps) = (0, 0);
    for run in 0..runs.parse().unwrap() {
        counters.iter().for_each(|counter| counter.store(0, SeqCst));
        let _ = fs::remove_dir_all(&folder);
        let mut command = process::Command::new(&arguments[0]);
        command
            .arg(base)
            .env("RANGEMARK", "record")
            .env("RANGEMARK_OUTPUT", &folder)
            .env("RANGEMARK_LOG", "warn");
        let victim = Victim(command.spawn().unwrap());
        // Some die during start-up. The rest get somewhere first, however loaded the machine is.
        let progress = if run % 8 == 0 { 0 } else { random.u64(1..20_000) };
        while counters.iter().map(|counter| counter.load(SeqCst)).sum::<u64>() < progress {
            thread::sleep(Duration::from_micros(100));
        }
        thread::sleep(Duration::from_micros(random.u64(0..1500)));
        if run % 16 == 1 {
            check(&folder, counters, false);
        }
        drop(victim);
        let (finished, wrapped) = check(&folder, counters, true);
        (ranges, wraps) = (ranges + finished, wraps + usize::from(wrapped));
    }
    println!("{ranges} {wraps}");
}
