//! The stacks of all a trace's samples, as one tree, and the functions in them.

use std::hash::Hash;
use std::sync::Arc;

use rangemark_format::samples::ThreadActivity;
use rustc_hash::FxHashMap;

/// Twice what the sampler writes. A deeper stack is damaged.
const MAX_DEPTH: u32 = 1024;

/// The namespaces, and the starts of the files and libraries, of the languages' own code.
const SYSTEM_FILES: [&str; 4] = ["/rustc/", "/rust/deps/", "/usr/include/", "/usr/lib/gcc/"];
const SYSTEM_NAMESPACES: [&str; 5] = ["std", "core", "alloc", "__rustc", "__gnu_cxx"];
/// It only passes a call on, and is not inlined in a debug build.
const COUNTING_ALLOCATOR: &str = "<rangemark::allocator::Allocator<";
const SYSTEM_LIBRARIES: [&str; 10] = [
    "libc.so",
    "libc-",
    "libm.so",
    "libpthread",
    "libstdc++",
    "libgcc",
    "ld-",
    "[vdso]",
    "libpython",
    "python",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FunctionId(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct StackId(u32);

impl StackId {
    pub(super) const EMPTY: Self = Self(0);
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Function {
    pub name: Arc<str>,
    /// The file name of its executable or library. It is empty for what only stands for a function, such as the kernel.
    pub library: Arc<str>,
}

impl Function {
    /// The first crate or namespace in its name, which for `<u8 as core::fmt::Debug>::fmt` is `core`.
    pub(super) fn namespace(&self) -> Option<&str> {
        let (before, _) = self.name.split_once("::")?;
        before.rsplit(|character: char| !character.is_alphanumeric() && character != '_').next()
    }
}

/// A place in a function.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Frame {
    pub function: FunctionId,
    /// Empty if it is not known.
    pub file: Arc<str>,
    pub line: u32,
    /// Whether it was inlined into the frame before it.
    pub is_inlined: bool,
    /// Whether it is part of a standard library, an interpreter or the kernel, and so not what its owner can change.
    pub is_system: bool,
}

/// Values, each kept once and numbered.
struct Interner<T> {
    values: Vec<T>,
    numbers: FxHashMap<T, u32>,
}

impl<T: Clone + Eq + Hash> Interner<T> {
    fn new() -> Self {
        Self { values: Vec::new(), numbers: FxHashMap::default() }
    }

    fn number(&mut self, value: T) -> u32 {
        *self.numbers.entry(value).or_insert_with_key(|value| {
            self.values.push(value.clone());
            self.values.len() as u32 - 1
        })
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct StackNode {
    caller: StackId,
    location: u32,
    depth: u32,
}

pub(super) struct StackTree {
    functions: Interner<Function>,
    /// The frames at one address, outermost first.
    locations: Interner<Arc<[Frame]>>,
    nodes: Interner<StackNode>,
    /// The locations that stand for what has no address.
    pub unknown_callers: u32,
    pub unnamed: u32,
    kernel: u32,
    no_stack: u32,
    waiting: u32,
}

impl StackTree {
    pub fn new() -> Self {
        let (functions, locations, nodes) = (Interner::new(), Interner::new(), Interner::new());
        let mut tree = Self {
            functions,
            locations,
            nodes,
            unknown_callers: 0,
            unnamed: 0,
            kernel: 0,
            no_stack: 0,
            waiting: 0,
        };
        [tree.unknown_callers, tree.unnamed, tree.kernel, tree.no_stack, tree.waiting] =
            ["[unknown callers]", "[no name]", "[kernel]", "[no stack]", "[waiting]"].map(|name| {
                let frame =
                    tree.frame(Function { name: name.into(), library: "".into() }, "".into(), 0, false);
                tree.location(vec![frame])
            });
        tree.nodes.number(StackNode { caller: StackId::EMPTY, location: 0, depth: 0 });
        tree
    }

    pub fn frame(&mut self, function: Function, file: Arc<str>, line: u32, is_inlined: bool) -> Frame {
        let starts_with = |text: &str, starts: &[&str]| starts.iter().any(|start| text.starts_with(start));
        let is_system_code = if file.is_empty() {
            SYSTEM_NAMESPACES.contains(&function.namespace().unwrap_or_default())
                || &*function.name == "_start"
        } else {
            starts_with(&file, &SYSTEM_FILES)
                || file.contains("/rustlib/src/")
                || file.contains("/include/c++/")
        };
        let is_system = is_system_code
            || function.name.starts_with(COUNTING_ALLOCATOR)
            || function.library.is_empty()
            || starts_with(&function.library, &SYSTEM_LIBRARIES);
        Frame { function: FunctionId(self.functions.number(function)), file, line, is_inlined, is_system }
    }

    pub fn location(&mut self, frames: Vec<Frame>) -> u32 {
        self.locations.number(frames.into())
    }

    /// The stack with a call to `location` on top of `caller`. `None` if that is too deep.
    pub fn push(&mut self, caller: StackId, location: u32) -> Option<StackId> {
        let depth = self.nodes.values[caller.0 as usize].depth + 1;
        (depth <= MAX_DEPTH).then(|| StackId(self.nodes.number(StackNode { caller, location, depth })))
    }

    pub fn functions(&self) -> &[Function] {
        &self.functions.values
    }

    /// The frames of a sample, outermost first. There is at least one.
    pub fn frames(&self, mut stack: StackId, activity: ThreadActivity) -> Vec<&Frame> {
        let mut locations = Vec::new();
        if activity == ThreadActivity::InKernel {
            locations.push(self.kernel);
        } else if stack == StackId::EMPTY {
            locations.push(self.no_stack);
        }
        while stack != StackId::EMPTY {
            let node = self.nodes.values[stack.0 as usize];
            locations.push(node.location);
            stack = node.caller;
        }
        locations.iter().rev().flat_map(|&location| &*self.locations.values[location as usize]).collect()
    }

    /// The same without the frames that start every thread, unless those are all.
    pub fn frames_after_start(&self, stack: StackId, activity: ThreadActivity) -> Vec<&Frame> {
        let mut frames = self.frames(stack, activity);
        let function = |frame: &Frame| &self.functions()[frame.function.0 as usize];
        let is_rust_start = |frame: &&Frame| function(frame).name.contains("__rust_begin_short_backtrace");
        let is_own = |frame: &&Frame| !frame.is_system || function(frame).library.is_empty();
        // Without debug information, a thread's own closure may be hidden in that frame of Rust's.
        let start = frames.iter().position(is_rust_start).unwrap_or(0);
        frames.drain(..start + frames[start..].iter().position(is_own).unwrap_or(0));
        frames
    }

    /// The same for a picture, with a frame on top if the thread was waiting.
    pub fn drawn_frames(&self, stack: StackId, activity: ThreadActivity) -> Vec<&Frame> {
        let mut frames = self.frames_after_start(stack, activity);
        if activity == ThreadActivity::Waiting {
            frames.push(&self.locations.values[self.waiting as usize][0]);
        }
        frames
    }
}
