//! Finds out by trying which general remedies an open model's server needs.
//!
//! A trial that does not get the request through is taken back, so that the model loses no more
//! than it must. It stays only if the server has stopped speaking of its topic, and has gone on to
//! another fault.

use bytes::Bytes;
use toolgate_compress::relax;
use toolgate_wire::{Alignment, Api, Complaint, General, Refusal, Remedy, Request, Unwanted};
use xxhash_rust::xxh3::xxh3_64;

use super::Whole;

/// Each costs a request.
const MAX_TRIALS: usize = 8;

pub(super) struct Trials {
    api: Api,
    /// Those that were known, and then those that have helped.
    kept: Vec<General>,
    /// Those of them that are yet to be remembered.
    learnt: Vec<General>,
    on_trial: Vec<General>,
    /// What the server says of the request with the kept ones alone.
    standing: Option<(Refusal, Complaint)>,
    first_error: Option<Whole>,
    /// A hash of each body that has been tried.
    tried: Vec<u64>,
    is_over: bool,
}

impl Trials {
    pub fn new(api: Api, known: &[Remedy]) -> Trials {
        let known = known.iter().filter_map(|remedy| match remedy {
            Remedy::General(it) => Some(*it),
            _ => None,
        });
        Trials {
            api,
            kept: known.collect(),
            learnt: Vec::new(),
            on_trial: Vec::new(),
            standing: None,
            first_error: None,
            tried: Vec::new(),
            is_over: false,
        }
    }

    /// `body` as it is to be sent, and the remedies that have changed it.
    pub fn applied(&self, body: &Bytes) -> (Bytes, Vec<General>) {
        applied(self.api, &[&self.kept[..], &self.on_trial].concat(), body)
    }

    /// Settles the trial that `error` answers. Returns the refusal that is now to be got past.
    pub fn review(&mut self, error: &Whole, refusal: &Refusal, now: Complaint) -> Refusal {
        self.first_error.get_or_insert_with(|| error.clone());
        let is_answered = |it: &General| {
            let before = self.standing.as_ref();
            before.is_some_and(|(_, before)| before.names(it.topic())) && !now.names(it.topic())
        };
        if self.on_trial.iter().all(is_answered) {
            self.keep();
            self.standing = Some((refusal.clone(), now));
        }
        self.on_trial.clear();
        self.standing.as_ref().map_or(refusal, |it| &it.0).clone()
    }

    /// Keeps what is on trial, since the request has got further with it.
    pub fn keep(&mut self) {
        // Of several at once, it is not known which were needed. The next request will show.
        let is_alone = self.on_trial.len() == 1;
        let is_certain = |it: &&General| is_alone || it.leaves_out().is_none();
        let lasting = self.on_trial.iter().filter(|it| it.is_lasting());
        self.learnt.extend(lasting.filter(is_certain));
        self.kept.append(&mut self.on_trial);
    }

    /// Begins the first of the `trials` for the standing complaint that makes a new body of `body`.
    /// Returns its remedies, which are none if the request is only to be sent again.
    pub fn begin(
        &mut self,
        body: &Bytes,
        trials: fn(&Complaint) -> Vec<Vec<General>>,
    ) -> Option<&[General]> {
        let (_, complaint) = self.standing.as_ref()?;
        if self.is_over || self.tried.len() >= MAX_TRIALS {
            return None;
        }
        let (body, _) = self.applied(body);
        let (hash, remedies) = trials(complaint).iter().find_map(|trial| {
            let (edited, remedies) = applied(self.api, trial, &body);
            let hash = xxh3_64(&edited);
            (!remedies.is_empty() && !self.tried.contains(&hash)).then_some((hash, remedies))
        })?;
        // A remedy is not to get the credit for a server that has recovered.
        if complaint.may_pass() && !self.tried.contains(&xxh3_64(&body)) {
            self.tried.push(xxh3_64(&body));
        } else {
            self.tried.push(hash);
            self.on_trial = remedies;
        }
        Some(&self.on_trial)
    }

    /// Begins no more trials in this round.
    pub fn give_up(&mut self) {
        self.is_over = true;
    }

    /// The error that the trials set out from, if there were any.
    pub fn first_error(&mut self) -> Option<Whole> {
        self.first_error.take().filter(|_| !self.tried.is_empty())
    }

    /// Notes that the server has taken the request. Returns what is newly known to be needed.
    pub fn accept(&mut self) -> Vec<General> {
        self.keep();
        (self.standing, self.first_error, self.is_over) = (None, None, false);
        std::mem::take(&mut self.learnt)
    }
}

fn applied(api: Api, remedies: &[General], body: &Bytes) -> (Bytes, Vec<General>) {
    let (mut body, mut effective) = (body.clone(), Vec::new());
    let parse = || Request::parse(api, body.clone(), |_| None).ok();
    let Some(mut request) = (!remedies.is_empty()).then(parse).flatten() else {
        return (body, effective);
    };
    for remedy in remedies {
        apply(*remedy, &mut request);
        let edited = request.to_bytes();
        if edited != body {
            body = edited;
            effective.push(*remedy);
        }
    }
    (body, effective)
}

fn apply(remedy: General, request: &mut Request) {
    match remedy {
        General::NoFiles => request.replace_attachments(Unwanted::Files),
        General::LatestImage => request.replace_attachments(Unwanted::EarlierImages),
        General::BlankImage => request.replace_attachments(Unwanted::OwnImages),
        General::TextOnly => request.replace_attachments(Unwanted::All),
        General::NoBounds => request.relax_schemas(relax::without_bounds),
        General::PlainSchemas => request.relax_schemas(relax::plain),
        General::AddedReasoning => request.add_reasoning(),
        General::NoReasoning => request.leave_out_reasoning(),
        General::StrictTurns => request.align_history(Alignment::Strict),
        General::ShortIds => request.shorten_call_ids(),
    }
}
