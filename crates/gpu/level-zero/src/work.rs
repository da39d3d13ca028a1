//! What the trace says of a command. It is copied when the command is appended, since handles are reused.

use std::sync::LazyLock;

use rangemark_recorder::device::{self, DeviceCopy, DeviceWork, Dim3, Launch, Memory, Placement};
use rangemark_recorder::text::Text;
use rangemark_recorder::{self as recorder, Key, Name, Source};

/// The names of all calls are made before the tracer is enabled, so no callback or forked child ever waits for this.
static DOMAIN: LazyLock<&Name> = LazyLock::new(|| recorder::domain(Source::LevelZero, b"level-zero"));

/// The name of a call or of device work, which the user's filter applies to.
pub(crate) fn traced_name(text: &[u8]) -> &'static Name {
    recorder::name(*DOMAIN, text)
}

#[derive(Clone, Copy)]
pub(crate) struct NamedWork {
    pub name: &'static Name,
    pub shape: WorkShape,
}

/// The part of a [`DeviceWork`] that Level Zero can tell. A list keeps one for each command, so it is small.
#[derive(Clone, Copy)]
pub(crate) enum WorkShape {
    Kernel { group_size: Option<[u32; 3]>, group_count: Option<[u32; 3]> },
    Copy { from: Option<Memory>, to: Memory, bytes: Option<u64> },
    Range,
}

impl NamedWork {
    /// A copy, or with no `from` a fill, named for its call and its direction.
    pub fn copy(call: &Name, from: Option<Memory>, to: Memory, bytes: Option<u64>) -> Self {
        let mut name = Text::<80>::new();
        name.push(call.text());
        name.push(b"(");
        name.push(DeviceCopy { from, to: Some(to), ..DeviceCopy::default() }.direction().as_bytes());
        name.push(b")");
        Self { name: traced_name(name.as_bytes()), shape: WorkShape::Copy { from, to, bytes } }
    }

    /// Writes its submission. `None` if it is not being recorded.
    pub fn submit(&self) -> Option<Key> {
        let work = match self.shape {
            WorkShape::Kernel { group_size, group_count } => DeviceWork::Kernel(Launch {
                block: widen(group_size),
                grid_blocks: widen(group_count),
                ..Launch::default()
            }),
            WorkShape::Copy { from, to, bytes } => {
                DeviceWork::Copy(DeviceCopy { from, to: Some(to), bytes, ..DeviceCopy::default() })
            }
            WorkShape::Range => DeviceWork::Range,
        };
        device::submit(self.name, &work, Placement::default())
    }
}

fn widen(sizes: Option<[u32; 3]>) -> Option<Dim3> {
    let [x, y, z] = sizes?;
    Some([x.into(), y.into(), z.into()])
}
