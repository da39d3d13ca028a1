//! Heat spreads along a rod, on an NVIDIA GPU. Building needs no CUDA; running needs the toolkit's NVRTC.
//!
//! ```text
//! RANGEMARK=cuda,summary cargo run --release
//! ```

use std::error::Error;

use cudarc::driver::{CudaContext, LaunchConfig, PushKernelArg};
use rangemark::{range, traced};

const POINTS: u32 = 1 << 20;
const STEPS: usize = 200;

const SOURCE: &str = r#"
extern "C" __global__ void diffuse(const float *now, float *next, unsigned points) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (0 < i && i < points - 1) next[i] = (now[i - 1] + 2 * now[i] + now[i + 1]) / 4;
}"#;

// The tracer starts at the first annotation, so there is one before any call to CUDA.
#[traced]
fn main() -> Result<(), Box<dyn Error>> {
    let setup = range("set up");
    let context = CudaContext::new(0)?;
    let stream = context.default_stream();
    let diffuse = context.load_module(cudarc::nvrtc::compile_ptx(SOURCE)?)?.load_function("diffuse")?;
    let mut rod = vec![0.0_f32; POINTS as usize];
    rod[POINTS as usize / 2] = 1000.0;
    let mut now = stream.clone_htod(&rod)?;
    let mut next = stream.alloc_zeros::<f32>(rod.len())?;
    drop(setup);

    for _ in 0..STEPS {
        let _step = range("step");
        let mut launch = stream.launch_builder(&diffuse);
        launch.arg(&now).arg(&mut next).arg(&POINTS);
        // SAFETY: the arguments are those of the kernel, which stays within `POINTS` elements of each array.
        unsafe { launch.launch(LaunchConfig::for_num_elems(POINTS)) }?;
        std::mem::swap(&mut now, &mut next);
    }

    let _download = range("download");
    let heat: f32 = stream.clone_dtoh(&now)?.iter().sum();
    println!("the rod holds {heat:.0} units of heat");
    Ok(())
}
