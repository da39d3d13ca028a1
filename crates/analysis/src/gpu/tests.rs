//! The account of made-up traces: a snapshot, and seeded random ones against a count of every nanosecond.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::atomic::AtomicU64;

use rangemark_trace::chunks::ExportInput;
use rangemark_trace::writer::{DeviceEntry, Field, Header, Step, TraceWriter};
use rangemark_trace::{Kind, Selection, Source, Trace, Vendor};

use super::GpuAccount;
use crate::json::write_document;
use crate::samples::{PLAIN, assert_snapshot};

/// A range of `length` that launches one piece of work `launch` after its begin.
#[derive(Clone, Copy)]
struct Launcher {
    range: &'static str,
    length: u64,
    launch: u64,
    work: &'static str,
    /// From the launch to the start, and from there to the end.
    delay: u64,
    duration: u64,
}

/// The ranges follow each other from 0, within one called `step`. Each launch takes 5 units, and a wait ends it all.
fn write_rank(folder: &Path, rank: u32, uuid: u8, unit: u64, launchers: &[Launcher]) {
    let pid = 100 + rank;
    let about = Header { process: pid.into(), pid, rank: Some(rank), host: b"node", ..Header::default() };
    let mut file = TraceWriter::create(&folder.join(format!("{rank}.rmk")), &about, None).unwrap();
    let label = b"GPU 0";
    let entry = DeviceEntry {
        label,
        vendor: Vendor::Nvidia,
        product: b"",
        uuid: Some([uuid; 16]),
        index: Some(0),
        tile: None,
    };
    let device = file.device(&entry).unwrap();
    let thread = file.thread(pid, "main");
    let mut steps = vec![(0, Step::Begin(file.name(Source::Nvtx, "nvtx", b"step").unwrap()), Vec::new())];
    let mut cuda = |text: &str| file.name(Source::Cuda, "cuda", text.as_bytes()).unwrap();
    let (call, wait) = (cuda("cuLaunchKernel"), cuda("cuCtxSynchronize"));
    let mut now = 0;
    for (key, launcher) in (1..).zip(launchers) {
        let kind = if launcher.work.starts_with("Memcpy") { Kind::Copy } else { Kind::Kernel };
        let work = file.name(Source::Cuda, "cuda", launcher.work.as_bytes()).unwrap();
        let launched = now + launcher.launch;
        let start = launched + launcher.delay;
        let times = vec![
            Field::Start(start * unit),
            Field::End((start + launcher.duration) * unit),
            Field::Device(device),
        ];
        steps.extend([
            (
                now,
                Step::Begin(file.name(Source::Nvtx, "nvtx", launcher.range.as_bytes()).unwrap()),
                Vec::new(),
            ),
            (launched, Step::Begin(call), Vec::new()),
            (launched, Step::Open(kind, work, key), Vec::new()),
            (launched + 5, Step::End(0), Vec::new()),
            (now + launcher.length, Step::End(0), Vec::new()),
            (start + launcher.duration, Step::Close(key), times),
        ]);
        now += launcher.length;
    }
    steps.extend([
        (now, Step::Begin(wait), Vec::new()),
        (now + 200, Step::End(0), Vec::new()),
        (now + 200, Step::End(0), Vec::new()),
    ]);
    steps.sort_by_key(|(time, ..)| *time);
    for (time, step, fields) in steps {
        file.step(thread, time * unit, step, &fields).unwrap();
    }
    file.finish().unwrap();
}

fn account_of(folder: &Path) -> GpuAccount {
    let trace = Trace::open(&[folder]).unwrap();
    GpuAccount::read(ExportInput {
        trace: &trace,
        selection: &Selection::default(),
        progress: &AtomicU64::new(0),
    })
    .unwrap()
}

#[test]
fn two_ranks_of_which_one_loads_slowly() {
    let folder = tempfile::tempdir().unwrap();
    for (rank, loading) in [(0, 100), (1, 700)] {
        let launcher = |range, length, work, delay, duration| Launcher {
            range,
            length,
            launch: length - 10,
            work,
            delay,
            duration,
        };
        let step = [
            launcher("forward", 20, "gemm", 10, 100),
            launcher("forward", 20, "relu", 92, 2),
            launcher("load", loading, "Memcpy HtoD", 10, 50),
            launcher("reduce", 50, "ncclDevKernel_AllReduce", 10, 800 - loading),
            launcher("optimizer", 1000 - loading, "adam", 10, 3),
        ];
        write_rank(folder.path(), rank, rank as u8 + 1, 1000, &[step, step].concat());
    }
    let account = account_of(folder.path());
    assert_snapshot("gpu.txt", |out| account.write_text(3, PLAIN, out));
    assert_snapshot("gpu.json", |out| write_document(&account, out));
    assert_snapshot("gpu-summary.txt", |out| out.write_all(account.headline(PLAIN).as_bytes()));
}

#[test]
fn start_up_is_told_apart_as_long_gaps() {
    const MS: u64 = 1_000_000;
    let folder = tempfile::tempdir().unwrap();
    let launcher =
        |range, length| Launcher { range, length, launch: length - 6, work: "gemm", delay: 0, duration: 6 };
    let launchers = [("load", 10), ("import", 106), ("load", 105), ("compile", 906), ("train", 50)];
    write_rank(folder.path(), 0, 1, MS, &launchers.map(|(range, length)| launcher(range, length)));
    let account = account_of(folder.path());
    let gaps = account.devices[0].long_gaps.iter().map(|gap| (gap.at_ns / MS, gap.ns / MS));
    assert_eq!(Vec::from_iter(gaps), [(10, 100), (221, 900)]);
    assert_snapshot("gpu-start-up.txt", |out| {
        out.write_all(account.headline(PLAIN).as_bytes())?;
        account.write_text(1, PLAIN, out)
    });
}

#[test]
fn random_work_of_two_ranks_on_one_device_agrees_with_a_count_of_every_nanosecond() {
    const WORK: [&str; 3] = ["gemm", "ncclKernel", "Memcpy"];
    struct Piece {
        launched: u64,
        start: u64,
        end: u64,
        class: usize,
        rank: usize,
    }
    for seed in 0..40 {
        let mut random = fastrand::Rng::with_seed(seed);
        let folder = tempfile::tempdir().unwrap();
        let mut pieces = Vec::new();
        let mut range_at = [Vec::new(), Vec::new()];
        for (rank, range_at) in range_at.iter_mut().enumerate() {
            let mut launchers = Vec::new();
            for _ in 0..random.usize(1..30) {
                let (length, class) = (random.u64(10..90), random.usize(..3));
                let (launch, delay, duration) =
                    (random.u64(..length - 5), random.u64(..40), random.u64(1..50));
                let range = ["a", "b", "c"][random.usize(..3)];
                launchers.push(Launcher { range, length, launch, work: WORK[class], delay, duration });
                let launched = range_at.len() as u64 + launch;
                pieces.push(Piece {
                    launched,
                    start: launched + delay,
                    end: launched + delay + duration,
                    class,
                    rank,
                });
                range_at.extend(std::iter::repeat_n(range, length as usize));
            }
            range_at.extend(["step"; 200]);
            write_rank(folder.path(), rank as u32, 7, 1, &launchers);
        }

        pieces.sort_by_key(|piece| (piece.start, piece.launched, piece.end, piece.class));
        let mut parts = [0; 4];
        let mut idle_in = BTreeMap::new();
        let mut idle_since = 0;
        for ns in pieces[0].start..pieces.iter().map(|piece| piece.end).max().unwrap() {
            let running = pieces.iter().filter(|piece| (piece.start..piece.end).contains(&ns));
            let class = running.map(|piece| piece.class).min().unwrap_or(3);
            parts[class] += 1;
            if class < 3 {
                idle_since = ns + 1;
                continue;
            }
            let next = pieces.iter().find(|piece| piece.start > ns).unwrap();
            let range = range_at[next.rank].get(ns as usize).unwrap_or(&"(no range)");
            *idle_in
                .entry(if next.launched <= idle_since { "(work was queued)" } else { range })
                .or_insert(0) += 1;
        }

        let account = account_of(folder.path());
        let [device] = &account.devices[..] else { panic!("the ranks share one UUID") };
        assert_eq!(
            [device.compute_ns, device.communication_ns, device.copy_ns, device.idle_ns],
            parts,
            "seed {seed}"
        );
        assert_eq!(device.span_ns, parts.iter().sum::<u64>());
        let found = device.idle_in.iter().filter(|row| row.ns > 0).map(|row| (row.name.as_str(), row.ns));
        assert_eq!(BTreeMap::from_iter(found), idle_in, "seed {seed}");
        let short = pieces.iter().filter(|piece| piece.class < 2 && piece.end - piece.start < 5).count();
        assert_eq!(
            device.short_kernels.iter().map(|row| row.launches).sum::<u64>(),
            short as u64,
            "seed {seed}"
        );
    }
}
