//! From ticks to nanoseconds: one conversion for everything that a host recorded between two boots.

use rangemark_format::header::Anchor;

use crate::order::Order;

/// Anchors are good to some tens of nanoseconds, so a slope between closer ones than this is noise.
const MIN_SPACING_NS: u64 = 10_000_000;
const FRACTION_BITS: u32 = 44;

/// A straight piece of a [`Curve`].
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Piece {
    from: u64,
    /// How far from `from` it holds.
    width: u64,
    base: u64,
    slope: u64,
}

impl Piece {
    fn rise(&self, run: u64) -> u64 {
        u64::try_from((u128::from(run) * u128::from(self.slope)) >> FRACTION_BITS).unwrap_or(u64::MAX)
    }

    /// The curve's value, if `x` is on this piece.
    #[inline(always)]
    pub fn at(&self, x: u64) -> Option<u64> {
        let run = x.wrapping_sub(self.from);
        (run < self.width).then(|| {
            self.base.wrapping_add(((u128::from(run) * u128::from(self.slope)) >> FRACTION_BITS) as u64)
        })
    }
}

/// A rising line through points, continued straight at both ends. With no points it is the identity.
#[derive(Clone, Debug, Default)]
pub(crate) struct Curve(Vec<Piece>);

impl Curve {
    /// `spacing` says how far apart two points are in nanoseconds.
    fn through(mut points: Vec<(u64, u64)>, spacing: fn((u64, u64), (u64, u64)) -> u64) -> Self {
        points.order();
        let mut kept: Vec<(u64, u64)> = Vec::new();
        for point in points {
            if kept.last().is_some_and(|last| point.0 <= last.0 || point.1 <= last.1) {
                continue;
            }
            // The newest point always stays, in place of a predecessor that was too near its own.
            if let [.., before, last] = kept[..] {
                if spacing(before, last) < MIN_SPACING_NS {
                    kept.pop();
                }
            }
            kept.push(point);
        }
        if let [.., _, before, last] = kept[..] {
            if spacing(before, last) < MIN_SPACING_NS {
                kept.remove(kept.len() - 2);
            }
        }
        let slope = |a: (u64, u64), b: (u64, u64)| {
            u64::try_from((u128::from(b.1 - a.1) << FRACTION_BITS) / u128::from(b.0 - a.0))
                .unwrap_or(u64::MAX)
        };
        let mut pieces: Vec<_> = kept
            .windows(2)
            .map(|pair| Piece {
                from: pair[0].0,
                width: pair[1].0 - pair[0].0,
                base: pair[0].1,
                slope: slope(pair[0], pair[1]),
            })
            .collect();
        let slope = pieces.last().map_or(1 << FRACTION_BITS, |piece| piece.slope);
        pieces.extend(kept.last().map(|&(from, base)| Piece { from, width: u64::MAX - from, base, slope }));
        Self(pieces)
    }

    pub fn piece(&self, x: u64) -> Piece {
        let identity = Piece { from: 0, width: u64::MAX, base: 0, slope: 1 << FRACTION_BITS };
        self.0
            .get(self.0.partition_point(|piece| piece.from <= x).saturating_sub(1))
            .copied()
            .unwrap_or(identity)
    }

    pub fn at(&self, x: u64) -> u64 {
        let piece = self.piece(x);
        piece.at(x).unwrap_or_else(|| piece.base.saturating_sub(piece.rise(piece.from.saturating_sub(x))))
    }
}

/// The clock of the files that share a boot and a kind of tick.
#[derive(Clone, Debug, Default)]
pub(crate) struct Clock {
    pub tick_to_boot: Curve,
    pub raw_to_tick: Curve,
    /// From this boot's `CLOCK_BOOTTIME` to the trace's clock.
    pub offset_ns: u64,
}

impl Clock {
    /// `pairs` are further (tick, `CLOCK_BOOTTIME`) points.
    pub fn fit(ticks_are_ns: bool, anchors: &[Anchor], mut pairs: Vec<(u64, u64)>) -> Self {
        pairs.extend(anchors.iter().map(|anchor| (anchor.tick, anchor.boot_ns)));
        let raw = anchors.iter().map(|anchor| (anchor.raw_ns, anchor.tick)).collect();
        Self {
            tick_to_boot: if ticks_are_ns {
                Curve::default()
            } else {
                Curve::through(pairs, |a, b| b.1 - a.1)
            },
            raw_to_tick: Curve::through(raw, |a, b| b.0 - a.0),
            offset_ns: 0,
        }
    }

    pub fn ns(&self, tick: u64) -> u64 {
        self.tick_to_boot.at(tick).saturating_add(self.offset_ns)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn curve(points: &[(u64, u64)]) -> Curve {
        Clock::fit(false, &[], points.to_vec()).tick_to_boot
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
