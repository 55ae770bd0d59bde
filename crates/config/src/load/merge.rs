//! Merges layers: blocks key by key, while lists and single values are replaced.

use figment::Figment;
use figment::providers::Serialized;
use serde_json::{Map, Value};

use crate::problems::Report;

/// Later layers win. Each is an object; keys keep the order in which they first appear.
pub(crate) fn merge(layers: &[&Value], report: &mut Report) -> Value {
    let figment = layers.iter().fold(Figment::new(), |figment, layer| {
        figment.merge(Serialized::defaults(layer))
    });
    let mut merged = figment.extract().unwrap_or_else(|error| {
        report.error("", error.to_string());
        Map::new().into()
    });
    restore_order(&mut merged, layers);
    merged
}

/// Figment sorts keys, but the first provider and the first matching group have a meaning.
fn restore_order(merged: &mut Value, layers: &[&Value]) {
    match merged {
        Value::Object(block) => {
            let mut sorted = std::mem::take(block);
            for key in layers
                .iter()
                .filter_map(|layer| layer.as_object())
                .flat_map(Map::keys)
            {
                let Some(mut value) = sorted.remove(key) else {
                    continue;
                };
                restore_order(
                    &mut value,
                    &layers
                        .iter()
                        .filter_map(|layer| layer.get(key))
                        .collect::<Vec<_>>(),
                );
                block.insert(key.clone(), value);
            }
        }
        Value::Array(_) => layers
            .last()
            .into_iter()
            .for_each(|last| merged.clone_from(last)),
        _ => {}
    }
}
