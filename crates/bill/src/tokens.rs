//! Tokens by how they are charged.

use std::ops::{Add, AddAssign, Mul, Sub};

use toolgate_wire::Lifetime;

use crate::Rates;

/// Tokens of one model. A difference may have more of one class and fewer of another.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Tokens {
    /// Input that is neither read from the cache nor written to it.
    pub plain: f64,
    /// Input that is read from the cache.
    pub read: f64,
    /// Input that is written to it for the usual time.
    pub written: f64,
    /// Input that is written to it for an hour.
    pub written_1h: f64,
    /// Output.
    pub output: f64,
}

impl Tokens {
    /// The names of the classes, in the order of [`Tokens::to_array`].
    pub const CLASSES: [&str; 5] = ["plain", "read", "written", "written_1h", "output"];

    /// Output alone.
    pub fn of_output(output: f64) -> Tokens {
        Tokens {
            output,
            ..Tokens::default()
        }
    }

    /// In uncached input tokens.
    pub fn cost(self, rates: &Rates) -> f64 {
        self.plain
            + self.read * rates.cache_read
            + self.written * rates.write(Lifetime::Usual)
            + self.written_1h * rates.write(Lifetime::Hour)
            + self.output * rates.output
    }

    /// Each class's count.
    pub fn to_array(self) -> [f64; 5] {
        [
            self.plain,
            self.read,
            self.written,
            self.written_1h,
            self.output,
        ]
    }

    pub(crate) fn from_fn(count: impl FnMut(usize) -> f64) -> Tokens {
        let [plain, read, written, written_1h, output] = std::array::from_fn(count);
        Tokens {
            plain,
            read,
            written,
            written_1h,
            output,
        }
    }
}

impl Add for Tokens {
    type Output = Tokens;

    fn add(self, other: Tokens) -> Tokens {
        Tokens::from_fn(|class| self.to_array()[class] + other.to_array()[class])
    }
}

impl Sub for Tokens {
    type Output = Tokens;

    fn sub(self, other: Tokens) -> Tokens {
        Tokens::from_fn(|class| self.to_array()[class] - other.to_array()[class])
    }
}

impl Mul<f64> for Tokens {
    type Output = Tokens;

    fn mul(self, factor: f64) -> Tokens {
        Tokens::from_fn(|class| self.to_array()[class] * factor)
    }
}

impl AddAssign for Tokens {
    fn add_assign(&mut self, other: Tokens) {
        *self = *self + other;
    }
}
