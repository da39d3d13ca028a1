//! Choosing and creating the trace folder.

use super::config::{self, env};
use super::disk;
use super::identity::{self, Origin};
use super::sys::{self, BlockedSignals, Error, Owned};
use crate::filter::glob;
use crate::format::control;
use crate::launcher;
use crate::limits::PATH_BYTES;
use crate::text::Text;

/// A path, in place.
pub type Path = Text<PATH_BYTES>;

/// The folder that holds the default trace folders.
pub const DEFAULT_ROOT: &str = "rangemark-out";

/// The folders at the start of a path. Both are empty until they exist.
#[derive(Clone, Copy, Default)]
pub(super) struct Folders {
    /// Where the process's files go.
    pub own: &'static [u8],
    /// The same, or the one around it that all the job's processes share.
    pub of_job: &'static [u8],
}

/// What the placeholders stand for, besides the host, rank and job.
#[derive(Clone, Copy)]
pub struct Run<'a> {
    /// The program's file name.
    pub program: &'a [u8],
    /// The process id.
    pub pid: u32,
    /// When it started, in seconds since 1970.
    pub start_time: u64,
}

/// Appends `template` with its placeholders filled in. Anything else between `%` signs stays as it is.
pub fn expand(template: &[u8], run: Run<'_>, path: &mut Path) {
    let mut rest = template;
    while let Some((&first, after)) = rest.split_first() {
        let word =
            after.split(|&byte| byte == b'%').next().filter(|word| first == b'%' && word.len() < after.len());
        match word {
            Some(word) if placeholder(word, run, path) => rest = &after[word.len() + 1..],
            _ => {
                path.push(&[first]);
                rest = after;
            }
        }
    }
}

fn placeholder(word: &[u8], run: Run<'_>, path: &mut Path) -> bool {
    let is = |name: &str| word.eq_ignore_ascii_case(name.as_bytes());
    match () {
        () if is("pid") => path.print(format_args!("{}", run.pid)),
        () if is("rank") => path.print(format_args!("{}", identity::rank().unwrap_or(0))),
        () if is("host") => path.push_file_name(identity::host().as_bytes()),
        () if is("job") => path.push(launcher::job(env).as_ref().map_or(b"nojob", Text::as_bytes)),
        () if is("program") => path.push_file_name(run.program),
        () if is("time") => push_time(run.start_time, path),
        () => return false,
    }
    true
}

/// Appends the time in UTC as `20261231-235959`.
fn push_time(seconds: u64, path: &mut Path) {
    let (mut day, mut year, mut month) = (seconds / 86_400, 1970, 0);
    let days_in = |year: u64, month: usize| {
        let leap = month == 1 && year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
        [31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31][month] + u64::from(leap)
    };
    while day >= days_in(year, month) {
        day -= days_in(year, month);
        (year, month) = if month == 11 { (year + 1, 0) } else { (year, month + 1) };
    }
    let (hour, minute, second) = (seconds / 3600 % 24, seconds / 60 % 60, seconds % 60);
    path.print(format_args!("{year}{:02}{:02}-{hour:02}{minute:02}{second:02}", month + 1, day + 1));
}

/// The template of the default folder's name, under [`DEFAULT_ROOT`].
pub fn default_name() -> &'static [u8] {
    if launcher::job(env).is_some() { b"%job%" } else { b"%program%-%pid%-%time%" }
}

/// Appends the root that stands in for [`DEFAULT_ROOT`] when the working folder cannot be written.
/// If another user has that name in the temporary folder, the user's id is added to it.
pub fn push_temporary_root(path: &mut Path) {
    path.push(env(c"TMPDIR").filter(|folder| folder.starts_with(b"/")).unwrap_or(b"/tmp"));
    path.print(format_args!("/{DEFAULT_ROOT}"));
    if is_foreign(path) {
        path.print(format_args!("-{}", sys::user_id()));
    }
}

fn is_foreign(path: &Path) -> bool {
    sys::status(path.as_c_str(), false).is_ok_and(|status| status.st_uid != sys::user_id())
}

/// Creates this process's folder and leaves its absolute path in `path`; on failure, the path that failed.
///
/// Gives the length of the job's folder: the part of the path that is the same for all the job's processes.
pub(super) fn create(origin: &Origin, path: &mut Path, shield: &BlockedSignals) -> sys::Result<usize> {
    if find_in_use(path).is_some() {
        return Ok(path.as_bytes().len());
    }
    let run = Run { program: identity::program(), pid: origin.pid, start_time: origin.start_time };
    let output = config::output();
    path.truncate(0);
    if !output.is_some_and(|output| output.starts_with(b"/")) {
        let known = origin.working_folder.as_bytes();
        path.push(if known.starts_with(b"/") { known.strip_suffix(b"/").unwrap_or(known) } else { b"." });
        path.push(b"/");
    }
    if let Some(output) = output {
        return make_from(output, run, path);
    }
    path.push(DEFAULT_ROOT.as_bytes());
    make_default(run, path, shield).or_else(|_| {
        path.truncate(0);
        push_temporary_root(path);
        if is_foreign(path) {
            Err(Error { call: "mkdir", errno: libc::EACCES })
        } else {
            make_default(run, path, shield)
        }
    })
}

/// Makes the root that `path` names, which ignores itself in git, and the default folder inside it.
fn make_default(run: Run<'_>, path: &mut Path, shield: &BlockedSignals) -> sys::Result<usize> {
    make_all(path)?;
    let root = path.as_bytes().len();
    path.push(b"/.gitignore");
    if let Ok(file) = Owned::open(path.as_c_str(), libc::O_WRONLY | libc::O_CREAT | libc::O_EXCL) {
        let _ = file.write_at([b"*\n", b""], 0, shield);
    }
    path.truncate(root + 1);
    make_from(default_name(), run, path)
}

/// Appends the template to `path`, and makes that folder. One that would be this process's alone is not made below
/// the disk's floor, and `path` is then the job's folder.
fn make_from(template: &[u8], run: Run<'_>, path: &mut Path) -> sys::Result<usize> {
    let is_own = |part: &[u8]| [&b"*%pid%*"[..], b"*%time%*", b"*%rank%*"].iter().any(|own| glob(own, part));
    let parts = template.split_inclusive(|&byte| byte == b'/');
    let (of_job, own) = template.split_at(parts.take_while(|part| !is_own(part)).map(<[u8]>::len).sum());
    expand(of_job, run, path);
    let (made, job_length) = (make_all(path), path.as_bytes().len());
    if own.is_empty() {
        return made.map(|()| job_length);
    }
    let has_room = disk::has_room_in(path.as_c_str());
    expand(own, run, path);
    if has_room {
        make_all(path)?;
    } else {
        path.truncate(job_length);
    }
    Ok(job_length)
}

fn make_all(path: &mut Path) -> sys::Result<()> {
    if path.is_cut() {
        return Err(Error { call: "mkdir", errno: libc::ENAMETOOLONG });
    }
    let mut made = sys::make_folder(path.as_c_str());
    if made.is_err_and(|error| error.errno == libc::ENOENT) {
        for end in 1..=path.as_bytes().len() {
            if path.as_bytes().get(end).is_none_or(|&byte| byte == b'/') {
                made = path.with_prefix(end, sys::make_folder);
                if made.is_err() && path.with_prefix(end, |parent| sys::status(parent, true)).is_err() {
                    return made;
                }
            }
        }
    }
    match sys::status(path.as_c_str(), true) {
        Ok(status) if status.st_mode & libc::S_IFMT == libc::S_IFDIR => sys::check_writable(path.as_c_str()),
        Ok(_) => Err(Error { call: "mkdir", errno: libc::ENOTDIR }),
        Err(error) => made.and(Err(error)),
    }
}

/// Finds the folder of a recorder that started earlier in this process, or in the parent that it was
/// forked from, by that recorder's mapping of its control page.
#[inline(never)]
fn find_in_use(path: &mut Path) -> Option<()> {
    let maps = Owned::open(c"/proc/self/maps", libc::O_RDONLY).ok()?;
    let mut chunk = [0; 1024];
    path.truncate(0);
    loop {
        let length = maps.read(&mut chunk).ok().filter(|&length| length > 0)?;
        for piece in chunk[..length].split_inclusive(|&byte| byte == b'\n') {
            // The path is the only field of a line with a slash in it.
            let in_path = !path.as_bytes().is_empty();
            path.push(
                &piece[piece.iter().position(|&byte| in_path || byte == b'/').unwrap_or(piece.len())..],
            );
            if piece.ends_with(b"\n") {
                let folder = control_folder(path.as_bytes());
                path.truncate(folder.unwrap_or(0));
                if folder.is_some() && sys::check_writable(path.as_c_str()).is_ok() {
                    return Some(());
                }
                path.truncate(0);
            }
        }
    }
}

/// The length of the folder's part, if this line is the path of a control page.
fn control_folder(line: &[u8]) -> Option<usize> {
    let stem = line.strip_suffix(b"\n")?.strip_suffix(control::EXTENSION.as_bytes())?.strip_suffix(b".")?;
    let folder = stem.len().checked_sub("/.0123456789abcdef".len())?;
    stem[folder..].starts_with(b"/.").then_some(folder)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn placeholders_are_filled_and_other_percent_signs_stay() {
        let mut path = Path::new();
        let run = Run { program: b"my app", pid: 42, start_time: 1_709_251_199 };
        expand(b"100%/%PROGRAM%-%pid%%time%/%other%pid", run, &mut path);
        assert_eq!(path.as_bytes(), b"100%/my_app-4220240229-235959/%other%pid");
    }
}
