//! Range and task annotations.
