//! Internal to rangemark: the library that records ITT, roctx and NVTX annotations.
