//! What the programs in `src/bin` share.
