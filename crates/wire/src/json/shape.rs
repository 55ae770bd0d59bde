//! How many values a text holds, found without allocating.
//!
//! A serde visitor would have to decode each string to learn that it is one, and so would stop
//! counting at a lone surrogate, or 128 levels down, in a request that is then read in full.

use super::scan;

/// What decides the memory that reading a JSON object takes, apart from its size.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Shape {
    /// The values at any depth that follow another in their array or object.
    pub values: usize,
    /// The most values that one member has directly within it.
    pub longest_list: usize,
}

impl Shape {
    /// The text need not be valid.
    pub fn of(text: &[u8]) -> Shape {
        let (mut shape, mut at, mut depth, mut list) = (Shape::default(), 0, 0_usize, 0);
        while let Some(byte) = text.get(at) {
            match byte {
                b'"' => at = scan::value_end(text, at).unwrap_or(text.len()) - 1,
                b'{' | b'[' => depth += 1,
                b'}' | b']' => depth = depth.saturating_sub(1),
                b',' if depth <= 1 => (shape.values, list) = (shape.values + 1, 0),
                b',' if depth == 2 => {
                    (shape.values, list) = (shape.values + 1, list + 1);
                    shape.longest_list = shape.longest_list.max(list + 1);
                }
                b',' => shape.values += 1,
                _ => {}
            }
            at += 1;
        }
        shape
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_a_string_holds_is_no_value() {
        let shape = Shape::of(br#"{"a":[1,[2,3,4,5],"\",[,"],"b":{"c":1,"d":2},"e":"cut,"#);
        assert_eq!((shape.values, shape.longest_list), (8, 3));
    }
}
