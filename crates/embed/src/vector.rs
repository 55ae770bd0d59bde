//! An embedding.

use std::sync::Arc;

pub(crate) type Vector = Arc<[f32]>;

/// Scales `values` to length 1, if they have a direction.
pub(crate) fn unit(values: &[f32]) -> Option<Vector> {
    let length = values
        .iter()
        .map(|&value| f64::from(value).powi(2))
        .sum::<f64>()
        .sqrt();
    length.is_normal().then(|| {
        values
            .iter()
            .map(|&value| (f64::from(value) / length) as f32)
            .collect()
    })
}
