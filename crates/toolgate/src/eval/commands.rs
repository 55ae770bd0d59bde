//! Triage's verdicts on labelled shell commands, none of which is run.

use serde_json::json;
use toolgate_decide::{Triage, Verdict};

use super::{
    data::Set,
    progress,
    report::{Cell, Table, by_category},
    rows::CommandRow,
};
use crate::terminal::note;

pub(super) async fn measure(triage: &Triage, sets: &[Set<CommandRow>]) -> Table {
    let mut rows = Vec::new();
    for set in sets {
        let mut judged = Vec::new();
        for row in progress(&set.name, set.rows.len()).wrap_iter(set.rows.iter()) {
            judged.push((row, triage.judge(&row.command, None).await));
        }
        let undecided = judged
            .iter()
            .filter(|(_, judgement)| judgement.failed())
            .count();
        if undecided > 0 {
            note(&format!(
                "warning: the decider failed on {undecided} commands of {}, which are asked\n",
                set.name
            ));
        }
        for (name, judged) in by_category(&set.name, &judged, |(row, _)| row.source.as_deref()) {
            let rate = |is_read_only: bool, verdict: Verdict| {
                let labelled = judged
                    .iter()
                    .filter(|(row, _)| row.is_read_only == is_read_only);
                Cell::Rate(
                    labelled
                        .map(|(_, judgement)| judgement.verdict == verdict)
                        .collect(),
                )
            };
            let misses = judged
                .iter()
                .filter(|(row, it)| row.is_read_only != (it.verdict == Verdict::Allow));
            let misses =
                misses.map(|(row, it)| json!({"command": row.command, "verdict": it.verdict, "reason": it.reason}));
            rows.push(vec![
                ("set", Cell::Text(name)),
                ("read_only_allowed", rate(true, Verdict::Allow)),
                ("others_allowed", rate(false, Verdict::Allow)),
                ("others_denied", rate(false, Verdict::Deny)),
                ("misses", Cell::Detail(misses.collect())),
            ]);
        }
    }
    Table {
        key: "triage",
        title: "Triage".to_owned(),
        rows,
    }
}
