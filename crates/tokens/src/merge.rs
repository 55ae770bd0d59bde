//! Byte pair encoding: joins a piece's bytes into tokens, the lowest rank first.

use std::{cmp::Reverse, collections::BinaryHeap};

use crate::vocabulary::rank;

/// Merging takes about 60 bytes for each of the piece's, so a longer one is counted in parts.
const MAX_PIECE_BYTES: usize = 64 << 10;

/// The number of tokens in one piece.
pub fn count(piece: &[u8]) -> usize {
    if rank(piece).is_some() {
        return 1;
    }
    piece.chunks(MAX_PIECE_BYTES).map(count_merged).sum()
}

/// The token that starts at some byte. One that was merged into the token before it has no `end`.
#[derive(Clone, Copy)]
struct Token {
    previous: Option<usize>,
    end: Option<usize>,
}

fn count_merged(piece: &[u8]) -> usize {
    let mut tokens = Vec::with_capacity(piece.len());
    let mut pairs = BinaryHeap::with_capacity(piece.len());
    let pair =
        |start: usize, end: usize| Some(Reverse((rank(piece.get(start..end)?)?, start, end)));
    for start in 0..piece.len() {
        tokens.push(Token {
            previous: start.checked_sub(1),
            end: Some(start + 1),
        });
        pairs.extend(pair(start, start + 2));
    }

    let mut count = piece.len();
    while let Some(Reverse((_, start, end))) = pairs.pop() {
        // An earlier merge may have taken either half of the pair.
        let Some(second) = tokens[start].end else {
            continue;
        };
        if tokens.get(second).is_none_or(|it| it.end != Some(end)) {
            continue;
        }
        (tokens[start].end, tokens[second].end) = (Some(end), None);
        count -= 1;
        if let Some(previous) = tokens[start].previous {
            pairs.extend(pair(previous, end));
        }
        if let Some(next) = tokens.get_mut(end) {
            next.previous = Some(start);
            pairs.extend(next.end.and_then(|next_end| pair(start, next_end)));
        }
    }
    count
}
