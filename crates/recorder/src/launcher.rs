//! What job launchers and test runners say about a process.

use std::ffi::CStr;

use rangemark_format::text::{Text, number};

/// A variable that gives a rank.
struct RankVariable {
    name: &'static CStr,
    /// Another that must hold a number too, for this one to be believed.
    only_with: Option<&'static CStr>,
}

/// The first that is set counts. MPI's come before Slurm's, which under `sbatch` and `mpirun` describes the node's
/// daemon.
const RANKS: &[RankVariable] = &[
    RankVariable { name: c"RANGEMARK_RANK", only_with: None },
    // A bare RANK could be anybody's; torchrun's comes with WORLD_SIZE.
    RankVariable { name: c"RANK", only_with: Some(c"WORLD_SIZE") },
    RankVariable { name: c"OMPI_COMM_WORLD_RANK", only_with: None },
    RankVariable { name: c"MV2_COMM_WORLD_RANK", only_with: None },
    RankVariable { name: c"PMI_RANK", only_with: None },
    RankVariable { name: c"PALS_RANKID", only_with: None },
    RankVariable { name: c"PMIX_RANK", only_with: None },
    RankVariable { name: c"FLUX_TASK_RANK", only_with: None },
    // A batch script has a SLURM_PROCID of 0 but is no step of the job.
    RankVariable { name: c"SLURM_PROCID", only_with: Some(c"SLURM_STEP_ID") },
    RankVariable { name: c"MPI_RANK", only_with: None },
];

/// A variable that names a run, and the word that goes before its value.
struct JobVariable {
    name: &'static CStr,
    launcher: &'static str,
}

const JOBS: &[JobVariable] = &[
    JobVariable { name: c"NEXTEST_RUN_ID", launcher: "nextest" },
    JobVariable { name: c"SLURM_JOB_ID", launcher: "slurm" },
    JobVariable { name: c"FLUX_JOB_ID", launcher: "flux" },
    JobVariable { name: c"PALS_APID", launcher: "pals" },
    JobVariable { name: c"PBS_JOBID", launcher: "pbs" },
    JobVariable { name: c"LSB_JOBID", launcher: "lsf" },
    JobVariable { name: c"TORCHELASTIC_RUN_ID", launcher: "torchrun" },
    JobVariable { name: c"PMIX_NAMESPACE", launcher: "pmix" },
];

/// The process's rank, given a way to read its environment.
pub fn rank<V: AsRef<[u8]>>(env: impl Fn(&CStr) -> Option<V>) -> Option<u32> {
    let read = |name| parse_rank(env(name)?.as_ref());
    for variable in RANKS {
        let Some(rank) = read(variable.name) else { continue };
        match variable.only_with {
            Some(companion) if read(companion).is_none() => {}
            _ => return Some(rank),
        }
    }
    None
}

/// A file's header has `u32::MAX` for no rank.
fn parse_rank(text: &[u8]) -> Option<u32> {
    let rank = number(text)?;
    if rank < u32::MAX.into() { Some(rank as u32) } else { None }
}

/// A file name for the job or test run that the process belongs to, such as `slurm-4711.0`.
pub fn job<V: AsRef<[u8]>>(env: impl Fn(&CStr) -> Option<V>) -> Option<Text<160>> {
    let read = |name| {
        let value = env(name)?;
        if matches!(value.as_ref(), b"" | b"none") { None } else { Some(value) }
    };
    for variable in JOBS {
        let Some(id) = read(variable.name) else { continue };
        let mut job = Text::new();
        job.push(variable.launcher.as_bytes());
        job.push(b"-");
        job.push_file_name(id.as_ref());
        // Open MPI's mpirun starts a step on the other nodes only, and its ranks must agree.
        if variable.launcher == "slurm" && read(c"OMPI_COMM_WORLD_RANK").is_none() {
            if let Some(step) = read(c"SLURM_STEP_ID") {
                job.push(b".");
                job.push_file_name(step.as_ref());
            }
        }
        return Some(job);
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    fn env(pairs: &'static [(&str, &str)]) -> impl Fn(&CStr) -> Option<&'static str> {
        |name| pairs.iter().find(|pair| pair.0.as_bytes() == name.to_bytes()).map(|pair| pair.1)
    }

    #[test]
    fn the_innermost_launcher_gives_the_rank() {
        assert_eq!(rank(env(&[("SLURM_PROCID", "0"), ("PMI_RANK", "3")])), Some(3));
        assert_eq!(rank(env(&[("SLURM_PROCID", "0"), ("RANK", "5"), ("WORLD_SIZE", "8")])), Some(5));
        assert_eq!(rank(env(&[("RANK", "5"), ("SLURM_PROCID", "0")])), None);
        assert_eq!(rank(env(&[("SLURM_PROCID", "4"), ("SLURM_STEP_ID", "0")])), Some(4));
        assert_eq!(rank(env(&[("PMI_RANK", "x"), ("MPI_RANK", "2")])), Some(2));
    }

    #[test]
    fn jobs_are_file_names() {
        let name = |pairs| job(env(pairs)).map(|job| job.as_bytes().to_vec());
        assert_eq!(name(&[("SLURM_JOB_ID", "47"), ("SLURM_STEP_ID", "1")]).unwrap(), b"slurm-47.1");
        let under_mpirun = &[("SLURM_JOB_ID", "47"), ("SLURM_STEP_ID", "1"), ("OMPI_COMM_WORLD_RANK", "9")];
        assert_eq!(name(under_mpirun).unwrap(), b"slurm-47");
        assert_eq!(name(&[("PBS_JOBID", "9/../x")]).unwrap(), b"pbs-9_.._x");
        assert_eq!(name(&[("TORCHELASTIC_RUN_ID", "none")]), None);
    }
}
