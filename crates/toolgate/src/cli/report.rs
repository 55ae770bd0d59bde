//! `toolgate report`.

use std::path::PathBuf;

use crate::{
    report::By,
    store::{DAYS_KEPT, USUAL_DAYS},
};

#[derive(clap::Args)]
pub(super) struct Report {
    /// The YAML config, for its state and prices [default: $TOOLGATE_CONFIG]
    #[arg(long, short, value_name = "FILE")]
    config: Option<PathBuf>,
    /// How many days, in UTC and with today
    #[arg(long, value_name = "N", default_value_t = USUAL_DAYS, value_parser = clap::value_parser!(u64).range(1..=DAYS_KEPT))]
    days: u64,
    /// Print a table with a row for each of these
    #[arg(long)]
    by: Option<By>,
    /// Print all figures and tables as JSON
    #[arg(long)]
    json: bool,
}

impl Report {
    pub(super) async fn run(self) -> anyhow::Result<()> {
        let report = crate::report::Report {
            days: self.days,
            by: self.by,
            is_json: self.json,
        };
        report.run(&super::sources(self.config).load()?).await
    }
}
