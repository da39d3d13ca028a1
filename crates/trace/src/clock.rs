//! From ticks to nanoseconds: one conversion for everything that a host recorded between two boots.
//!
//! Recorders store raw ticks, and now and then a pair of a tick and the kernel's time. The counter's rate may change, so
//! the conversion is a line through those pairs, straight between them. Slopes are fixed-point numbers, which makes a
//! conversion one multiplication, and gives the same result on every machine.

use rangemark_format::header::Anchor;

use crate::sort::sort_by;

/// Anchors are good to some tens of nanoseconds, so a slope between closer ones than this is noise.
const MIN_SPACING_NS: u64 = 10_000_000;
const FRACTION_BITS: u32 = 44;

/// One moment on two clocks: the one that a curve converts from, and the one that it converts to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Point {
    pub x: u64,
    pub y: u64,
}

/// A straight part of a [`Curve`].
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Segment {
    start_x: u64,
    start_y: u64,
    width: u64,
    slope: u64,
}

impl Segment {
    const IDENTITY: Self = Self { start_x: 0, start_y: 0, width: u64::MAX, slope: 1 << FRACTION_BITS };

    #[inline(always)]
    fn rise(&self, run: u64) -> u128 {
        (u128::from(run) * u128::from(self.slope)) >> FRACTION_BITS
    }

    /// The curve's value, if `x` is on this segment.
    #[inline(always)]
    pub fn at(&self, x: u64) -> Option<u64> {
        let run = x.wrapping_sub(self.start_x);
        if run < self.width { Some(self.start_y.wrapping_add(self.rise(run) as u64)) } else { None }
    }
}

/// A rising line through points, continued straight at both ends. With no points it is the identity.
#[derive(Clone, Debug, Default)]
pub(crate) struct Curve(Vec<Segment>);

impl Curve {
    /// `ns` gives the coordinate of a point that is in nanoseconds.
    fn through(mut points: Vec<Point>, ns: fn(Point) -> u64) -> Self {
        sort_by(&mut points, Point::cmp);
        let mut kept: Vec<Point> = Vec::new();
        for &point in &points {
            match kept[..] {
                [.., last] if point.x <= last.x || point.y <= last.y => continue,
                // The newest point always stays, in place of a predecessor that was too near its own.
                [.., before, last] if ns(last) - ns(before) < MIN_SPACING_NS => kept.truncate(kept.len() - 1),
                _ => {}
            }
            kept.push(point);
        }
        if let [.., _, before, last] = kept[..] {
            if ns(last) - ns(before) < MIN_SPACING_NS {
                kept.swap_remove(kept.len() - 2);
            }
        }

        let mut segments = Vec::new();
        let mut slope = Segment::IDENTITY.slope;
        for (index, start) in kept.iter().enumerate() {
            let mut width = u64::MAX - start.x;
            if let Some(end) = kept.get(index + 1) {
                width = end.x - start.x;
                slope = saturated((u128::from(end.y - start.y) << FRACTION_BITS) / u128::from(width));
            }
            segments.push(Segment { start_x: start.x, start_y: start.y, width, slope });
        }
        Self(segments)
    }

    /// The segment that `x` is on, or else the first.
    pub fn segment(&self, x: u64) -> Segment {
        let after = self.0.partition_point(|segment| segment.start_x <= x);
        *self.0.get(after.saturating_sub(1)).unwrap_or(&Segment::IDENTITY)
    }

    pub fn at(&self, x: u64) -> u64 {
        let segment = self.segment(x);
        match segment.at(x) {
            Some(y) => y,
            None => {
                segment.start_y.saturating_sub(saturated(segment.rise(segment.start_x.saturating_sub(x))))
            }
        }
    }
}

fn saturated(number: u128) -> u64 {
    number.min(u64::MAX.into()) as u64
}

/// The clock of the files that share a boot and a kind of tick.
#[derive(Clone, Debug, Default)]
pub(crate) struct HostClock {
    pub tick_to_boot: Curve,
    pub raw_to_tick: Curve,
    /// From this boot's `CLOCK_BOOTTIME` to the trace's clock.
    pub offset_ns: u64,
}

impl HostClock {
    /// `to_boot` has further points from ticks to `CLOCK_BOOTTIME`.
    pub fn fit(ticks_are_ns: bool, anchors: &[Anchor], mut to_boot: Vec<Point>, offset_ns: u64) -> Self {
        let mut to_tick = Vec::new();
        for anchor in anchors {
            to_boot.push(Point { x: anchor.tick, y: anchor.boot_ns });
            to_tick.push(Point { x: anchor.raw_ns, y: anchor.tick });
        }
        if ticks_are_ns {
            to_boot.clear();
        }
        Self {
            tick_to_boot: Curve::through(to_boot, |point| point.y),
            raw_to_tick: Curve::through(to_tick, |point| point.x),
            offset_ns,
        }
    }

    /// The time on the trace's clock.
    pub fn ns(&self, tick: u64) -> u64 {
        self.tick_to_boot.at(tick).saturating_add(self.offset_ns)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn curve(points: &[(u64, u64)]) -> Curve {
        HostClock::fit(false, &[], points.iter().map(|&(x, y)| Point { x, y }).collect(), 0).tick_to_boot
    }

    #[test]
    fn follows_a_change_of_rate_and_continues_at_both_ends() {
        let second = 1_000_000_000;
        let curve =
            curve(&[(4 * second, 10 * second), (6 * second, 11 * second), (10 * second, 12 * second)]);
        let expected = [(2, 9), (6, 11), (10, 12), (14, 13)];
        assert_eq!(expected.map(|(x, _)| (x, curve.at(x * second) / second)), expected);
    }

    #[test]
    fn noise_between_near_anchors_does_not_become_a_slope() {
        let end = 40_000_000;
        let curve = curve(&[
            (0, 0),
            (100, 90),
            (end, end / 2),
            (end + 100, end / 2 + 10),
            (end + 200, end / 2 + 100),
            (end + 300, 5),
        ]);
        assert_eq!(curve.at(end * 100), end * 50);
    }
}
