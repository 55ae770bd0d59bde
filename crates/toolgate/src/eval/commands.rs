//! Triage's verdicts on labelled shell commands, none of which is run.

use serde_json::json;
use toolgate_triage::{Judgement, Triage, Verdict};

use super::{
    data::Set,
    progress,
    report::{Cell, Rate, Table, by_category},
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
            let [mut read_only_allowed, mut allowed, mut denied] = [Rate::default(); 3];
            let mut misses = Vec::new();
            for (
                row,
                Judgement {
                    verdict, reason, ..
                },
            ) in judged
            {
                let is_allowed = *verdict == Verdict::Allow;
                if row.is_read_only {
                    read_only_allowed.add(is_allowed);
                } else {
                    allowed.add(is_allowed);
                    denied.add(*verdict == Verdict::Deny);
                }
                if row.is_read_only != is_allowed {
                    let command = &row.command;
                    misses.push(json!({"command": command, "verdict": verdict, "reason": reason}));
                }
            }
            rows.push(vec![
                ("set", Cell::Text(name)),
                ("read_only_allowed", Cell::Rate(read_only_allowed)),
                ("others_allowed", Cell::Rate(allowed)),
                ("others_denied", Cell::Rate(denied)),
                ("misses", Cell::Detail(misses.into())),
            ]);
        }
    }
    Table {
        key: "triage",
        title: "Triage".to_owned(),
        rows,
    }
}
