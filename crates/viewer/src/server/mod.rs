//! Serving a page to the user's browser, and to nobody else.
//!
//! Each module uses only those before it: `session`, `timeline`, `perfetto`, `listen`.

mod listen;
mod perfetto;
mod session;
mod timeline;

pub use listen::Server;
pub use perfetto::PerfettoUi;
pub use session::OpenTrace;
