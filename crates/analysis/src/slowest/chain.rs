//! Finding the chain of pieces that decided a call's length.
//!
//! No record says what woke whom, so it is inferred from the times. From the end of a piece, take the one below it that
//! ended last. Go back to when that was handed over, and take the one that ended last before then, and so on. Each piece
//! that is taken is searched in the same way. Work that outlives its cause can only have been waited for further up, and work
//! that outlives the call by nobody.

use std::cmp::Reverse;

use super::call::Piece;

/// A piece may send its answer, and so end its waiter, before it ends itself: by this part of its time.
const LATE_PART: u64 = 10;

fn ends_by(piece: &Piece, ns: u64) -> bool {
    piece.ready_ns() < ns && piece.end_ns() <= ns.saturating_add((ns - piece.ready_ns()) / LATE_PART)
}

/// Marks the chain, and gives each of its pieces the time that no other below it accounts for. A parent comes before its
/// children.
pub(super) fn mark(pieces: &mut [Piece]) {
    let mut awaited = vec![Vec::new(); pieces.len()];
    for (index, piece) in pieces.iter().enumerate() {
        let mut ancestors = std::iter::successors(piece.parent, |&above| pieces[above].parent);
        if let Some(waiter) = ancestors.find(|&above| ends_by(piece, pieces[above].end_ns())) {
            awaited[waiter].push(index);
        }
    }
    let mut pending = vec![0];
    while let Some(waiter) = pending.pop() {
        awaited[waiter].sort_by_key(|&index| Reverse(pieces[index].end_ns()));
        let mut own_ns = pieces[waiter].duration_ns;
        let mut until_ns = pieces[waiter].end_ns();
        for &index in &awaited[waiter] {
            let piece = &pieces[index];
            if ends_by(piece, until_ns) {
                own_ns = own_ns.saturating_sub(piece.end_ns().min(until_ns) - piece.ready_ns());
                until_ns = piece.ready_ns();
                pending.push(index);
            }
        }
        pieces[waiter].chain_ns = Some(own_ns);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_chain_has_what_was_waited_for_and_nothing_else() {
        let piece = |parent, queued_ns, start_ns, end_ns: u64| Piece {
            parent,
            queued_ns,
            start_ns,
            duration_ns: end_ns - start_ns,
            ..Piece::default()
        };
        let mut pieces = [
            piece(None, None, 0, 1000),
            // The slower of two that are joined, and the faster.
            piece(Some(0), Some(10), 20, 300),
            piece(Some(0), Some(10), 25, 200),
            // A short range hands work on, which answers just before it ends.
            piece(Some(0), None, 300, 330),
            piece(Some(3), Some(500), 820, 1005),
            // Nobody waits for this.
            piece(Some(0), Some(0), 900, 5000),
        ];
        mark(&mut pieces);
        assert_eq!(pieces.map(|piece| piece.chain_ns), [Some(30), Some(280), None, None, Some(185), None]);
    }
}
