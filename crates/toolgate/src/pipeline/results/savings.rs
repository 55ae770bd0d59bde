//! The tokens that the stages on results take off a prompt.

use serde_json::{Value, json};
use strum::{IntoStaticStr, VariantArray, VariantNames};

/// In the order in which they run.
#[derive(Clone, Copy, Debug, IntoStaticStr, VariantArray, VariantNames)]
#[strum(serialize_all = "snake_case", const_into_str)]
pub enum ResultStage {
    Encode,
    Repeats,
    Clear,
    Fit,
}

#[derive(Clone, Copy, Default)]
pub struct ResultSavings([u32; 4]);

impl ResultSavings {
    pub fn add(&mut self, stage: ResultStage, tokens: u32) {
        self.0[stage as usize] = self.0[stage as usize].saturating_add(tokens);
    }

    pub fn iter(self) -> impl Iterator<Item = (ResultStage, u32)> {
        <ResultStage as VariantArray>::VARIANTS
            .iter()
            .copied()
            .zip(self.0)
    }

    pub fn total(self) -> u32 {
        self.0.into_iter().fold(0, u32::saturating_add)
    }

    /// The same shares of another total.
    pub(super) fn scaled_to(self, total: u32) -> ResultSavings {
        let (whole, total) = (u64::from(self.total().max(1)), u64::from(total));
        ResultSavings(self.0.map(|part| (u64::from(part) * total / whole) as u32))
    }

    /// As the dashboard reads them.
    pub fn to_json(self) -> Value {
        let entry =
            |(stage, saved): (ResultStage, u32)| json!({"stage": stage.into_str(), "saved": saved});
        self.iter().map(entry).collect()
    }
}
