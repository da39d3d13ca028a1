//! What job launchers and test runners say about a process.

use std::ffi::CStr;

use crate::text::{Text, number};

/// Rank variables that outrank Slurm's, which under `sbatch` and `mpirun` describes the node's daemon.
const RANKS: [&CStr; 6] = [
    c"OMPI_COMM_WORLD_RANK",
    c"MV2_COMM_WORLD_RANK",
    c"PMI_RANK",
    c"PALS_RANKID",
    c"PMIX_RANK",
    c"FLUX_TASK_RANK",
];

/// Variables that name a run, and the word that goes before each.
const JOBS: [(&CStr, &str); 8] = [
    (c"NEXTEST_RUN_ID", "nextest"),
    (c"SLURM_JOB_ID", "slurm"),
    (c"FLUX_JOB_ID", "flux"),
    (c"PALS_APID", "pals"),
    (c"PBS_JOBID", "pbs"),
    (c"LSB_JOBID", "lsf"),
    (c"TORCHELASTIC_RUN_ID", "torchrun"),
    (c"PMIX_NAMESPACE", "pmix"),
];

/// The process's rank, given a way to read its environment.
pub fn rank<V: AsRef<[u8]>>(env: impl Fn(&CStr) -> Option<V>) -> Option<u32> {
    let read = |name| u32::try_from(number(env(name)?.as_ref())?).ok().filter(|&rank| rank != u32::MAX);
    // A bare RANK could be anybody's; torchrun's comes with WORLD_SIZE.
    let torchrun = || read(c"WORLD_SIZE").and(read(c"RANK"));
    // A batch script has a SLURM_PROCID of 0 but is no step of the job.
    let slurm = || read(c"SLURM_STEP_ID").and(read(c"SLURM_PROCID"));
    let launched = || RANKS.into_iter().find_map(read);
    read(c"RANGEMARK_RANK").or_else(torchrun).or_else(launched).or_else(slurm).or_else(|| read(c"MPI_RANK"))
}

/// A file name for the job or test run that the process belongs to, such as `slurm-4711.0`.
pub fn job<V: AsRef<[u8]>>(env: impl Fn(&CStr) -> Option<V>) -> Option<Text<160>> {
    let read = |name| env(name).filter(|id| !matches!(id.as_ref(), b"" | b"none"));
    let (word, id) = JOBS.into_iter().find_map(|(name, word)| Some((word, read(name)?)))?;
    let mut job = Text::new();
    job.print(format_args!("{word}-"));
    job.push_file_name(id.as_ref());
    // Open MPI's mpirun starts a step on the other nodes only, and its ranks must agree.
    let in_one_step = word == "slurm" && read(c"OMPI_COMM_WORLD_RANK").is_none();
    if let Some(step) = read(c"SLURM_STEP_ID").filter(|_| in_one_step) {
        job.push(b".");
        job.push_file_name(step.as_ref());
    }
    Some(job)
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
