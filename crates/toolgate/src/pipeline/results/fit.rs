//! The fit stage: one deep cut, when a request would not fit the model's window with room for a reply.
//!
//! A cut costs the server what it has cached from the first changed entry on, so it frees much at
//! once. Earlier cuts' stubs keep their bytes, and the cache holds up to the last of them.

use toolgate_wire::Hidden;

use super::{boundary, cut, rounds};
use crate::pipeline::{Plan, render};

/// The newest step is always kept. More are, if they take only this part of the room that is freed.
const KEPT_STEPS: [usize; 3] = [5, 3, 2];
const KEPT_PART: u32 = 4;

/// How much may be shown of a result that is too large by itself. To show less than the second,
/// the room for the reply is given up first.
const MOST_BYTES: usize = 256 << 10;
const FAIR_BYTES: usize = 8 << 10;
const LEAST_BYTES: usize = 1 << 10;

/// The plan that is cut to fit with these hidden `rounds`. `None` if it fits as it is, or nothing
/// more can go.
pub async fn run(plan: &Plan, rounds: &Hidden) -> Option<Plan> {
    let (usual_limit, last_limit) = plan.prompt_limits().filter(|_| plan.fits())?;
    let size_of = |plan: &Plan| plan.estimate(&render::prompt(plan, &answered(plan, rounds)));
    let size = size_of(plan);
    if size <= usual_limit {
        return None;
    }

    let newest_only = keeping(plan, 1, None).await?;
    let least = size_of(&newest_only);
    if least <= usual_limit {
        let aim = least + (usual_limit - least) / KEPT_PART;
        for steps in KEPT_STEPS {
            if let Some(more) = keeping(plan, steps, None).await
                && size_of(&more) <= aim
            {
                return Some(more);
            }
        }
        return Some(newest_only);
    }

    // A budget is better exceeded than kept by parts so small that the model needs many rounds.
    // As many bytes as it has tokens are about a quarter of it.
    let is_budget = plan.is_hosted() && plan.client.known_window.is_none();
    let least_bytes = match is_budget {
        true => (usual_limit as usize).clamp(LEAST_BYTES, MOST_BYTES),
        false => LEAST_BYTES,
    };
    let mut most_bytes = MOST_BYTES;
    let deepest = loop {
        let shortened = keeping(plan, 1, Some(most_bytes)).await?;
        let limit = if most_bytes > FAIR_BYTES {
            usual_limit
        } else {
            last_limit
        };
        if size_of(&shortened) <= limit {
            return Some(shortened).filter(|it| size_of(it) < size);
        }
        most_bytes = most_bytes / 4 * 3;
        if most_bytes < least_bytes {
            break shortened;
        }
    };
    // A budget that cannot be kept is worth a deep cut now and then, and not one on every turn.
    let worthwhile = if is_budget { size / 3 * 2 } else { size };
    (size_of(&deepest) < worthwhile).then_some(deepest)
}

/// The hidden rounds of a reply, with results read in the parts that `plan` has room for.
pub fn answered(plan: &Plan, rounds: &Hidden) -> Hidden {
    match plan.results.part_bytes {
        Some(bytes) => rounds::with_reads(plan, rounds, Some(bytes)),
        None => rounds.clone(),
    }
}

/// The tokens that no later cut can take out of the prompt.
pub(super) async fn kept_tokens(plan: &Plan) -> Option<u32> {
    plan.window().filter(|_| plan.fits() && !plan.is_hosted())?;
    let bare = keeping(plan, 0, None).await?;
    Some(render::prompt(&bare, &Hidden::default()).tokens())
}

/// The plan that keeps the results of the newest `steps` replies, and at most so much of each.
async fn keeping(plan: &Plan, steps: usize, most_bytes: Option<usize>) -> Option<Plan> {
    let mut shorter = cut::at(plan, boundary::to_fit(plan, steps, most_bytes)?).await?;
    shorter.results.part_bytes = most_bytes;
    shorter.results.is_cut_to_fit = true;
    Some(shorter)
}
