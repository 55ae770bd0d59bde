//! What the mender is worth to a real model: the same rows, asked with it and without it.

use anyhow::ensure;
use clap::ValueEnum;

use super::Endpoint;
use crate::eval::{data::Data, private_gateway, replay::Player, report::Cell};

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub(super) enum Switch {
    On,
    Off,
}

impl Endpoint {
    pub(super) async fn compare_mending(
        &mut self,
        data: &Data,
        for_calls: Player<'_>,
        for_selection: Player<'_>,
    ) -> anyhow::Result<Vec<Vec<(&'static str, Cell)>>> {
        let (model, configured) = (for_calls.model, self.gateway.sources.clone());
        let group = &for_calls.engine.config.group(model).name;
        let mut rows = Vec::new();
        for switch in self.switches.clone() {
            let (mut sources, mends) = (configured.clone(), switch == Switch::On);
            let key = format!("TOOLGATE_MODEL_GROUPS__{group}__MEND");
            sources.env.push((key, mends.to_string()));
            let config = sources.load()?;
            ensure!(
                config.group(model).mends() == mends,
                "--mend cannot switch the mender of model group {group:?}"
            );
            self.gateway = private_gateway(sources, config)?;
            let engine = &*self.gateway.engine.load_full();
            let [calls, selection] = [for_calls, for_selection].map(|it| Player { engine, ..it });
            for mut row in self.measure_sets(data, calls, selection).await? {
                row.insert(2, ("mender", Cell::Text(switch.to_string())));
                rows.push(row);
            }
        }
        Ok(rows)
    }
}
