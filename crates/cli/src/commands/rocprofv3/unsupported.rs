//! The flags of rocprofv3, from ROCm 6.2 on, that rangemark does not act on.

/// Each group with its reason.
pub const REFUSED: [(&str, &str); 9] = [
    (
        "-i/--input --pmc -E/--extra-counters -L/--list-avail --list-metrics --kernel-names --replay-mode \
         --kernel-replay-beta-enabled --spm --spm-beta-enabled --spm-sample-interval --spm-sample-interval-unit",
        "does not read hardware counters",
    ),
    (
        "--att --advanced-thread-trace --att-library-path --att-target-cu --att-simd-select --att-buffer-size \
         --att-shader-engine-mask --att-perfcounters --att-perfcounter-ctrl --att-activity --att-serialize-all \
         --att-gpu-index --att-consecutive-kernels --att-no-intercept --att-no-detail --att-resource-mode \
         --att-perfcounter-target-only --att-parse",
        "has no thread trace",
    ),
    (
        "--pc-sampling-beta-enabled --pc-sampling-unit --pc-sampling-method --pc-sampling-interval",
        "does not sample the program counter",
    ),
    (
        "--scratch-memory-trace --memory-allocation-trace --rccl-trace --rocdecode-trace --rocjpeg-trace \
         --kokkos-trace --ompt-trace --rocshmem-trace --hipfile-trace --hip-graph-trace --hip-event-trace \
         --kfd-trace --kfd-page-migration-trace --kfd-page-mapping-trace --kfd-queue-trace \
         --kfd-dropped-events-trace",
        "traces markers, HIP, HSA, kernels and copies only",
    ),
    (
        "-p/--pid --attach --attach-duration-msec --attach-children --attach-sync-output",
        "does not attach to a running process",
    ),
    (
        "--rocm-root --sdk-soversion --sdk-version --readlink --realpath",
        "finds the SDK through ROCM_PATH or ROCPROFILER_REGISTER_LIBRARY",
    ),
    (
        "-P/--collection-period --collection-period-unit --kernel-include-regex --kernel-exclude-regex \
         --kernel-iteration-range --kernel-rename -A/--agent-index --preload -D/--summary-per-domain \
         --summary-groups --summary-output-file --output-config --selected-regions-ref-count \
         --profile-mpi-ranks --mpi-world-rank-variable --mpi-world-size-variable --process-sync \
         --benchmark-mode --suppress-marker-preload --echo",
        "has no such option; see `rangemark record --help` and `rangemark report --help`",
    ),
    ("--doctor", "checks the machine with `rangemark doctor`"),
    ("-v/--version", "is not rocprofv3; see `rangemark --version`"),
];

pub const IGNORED: &str = "--log-level= --perfetto-backend= --perfetto-buffer-size= \
    --perfetto-buffer-fill-policy= --perfetto-shmem-size-hint= --minimum-output-data= --disable-signal-handlers?";
