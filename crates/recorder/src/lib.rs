//! Internal to rangemark: settings, clock, file format and writing.
