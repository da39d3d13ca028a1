//! Starting a program so that it is recorded.
#![allow(dead_code)]

pub mod libraries;
mod supervise;
