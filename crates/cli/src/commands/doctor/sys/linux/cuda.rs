//! NVIDIA's driver, its GPUs, and the CUPTI that the tracer would use.

use std::process::{Command, Stdio};

use rangemark_cuda::{Driver, find_cupti};
use rangemark_recorder::text::Lossy;

use crate::commands::doctor::checklist::Checklist;
use crate::launch::options::inherited_settings;

pub fn check(checklist: &mut Checklist) {
    let driver = match Driver::load() {
        Ok(driver) => driver,
        Err(why) if inherited_settings().modes.cuda => return checklist.problem(Lossy(why.as_bytes())),
        Err(why) => return checklist.note(Lossy(why.as_bytes())),
    };
    let version = driver.version();
    checklist.note(format_args!("the driver runs CUDA {}.{} and older", version / 1000, version % 1000 / 10));
    match driver.initialise() {
        Ok(()) => {
            for (index, device) in (0..).map_while(|index| driver.device(index)).enumerate() {
                checklist.note(format_args!("GPU {index}: {}", Lossy(device.product.as_bytes())));
            }
        }
        Err(why) => checklist.problem(Lossy(why.as_bytes())),
    }

    // The same search as in a program, but for the libraries that this has loaded.
    match find_cupti(&driver, site_packages().as_deref()) {
        Ok(found) => {
            let path = Lossy(found.path.as_bytes());
            checklist.note(format_args!(
                "`record --cuda` would use CUPTI {}, {path}, since {}",
                found.major, found.why
            ));
            checklist
                .note("a program that has loaded a CUPTI, or has one beside its CUDA runtime, gets that one");
        }
        Err(why) => checklist.problem(Lossy(why.as_bytes())),
    }
}

/// Where the `python3` on the path has its packages.
fn site_packages() -> Option<Vec<u8>> {
    let script = "import sysconfig; print(sysconfig.get_path('platlib'), end='')";
    let python = Command::new("python3").args(["-I", "-c", script]).stderr(Stdio::null()).output().ok()?;
    if python.status.success() { Some(python.stdout) } else { None }
}
