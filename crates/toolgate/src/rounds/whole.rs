//! A reply whose rounds each come in one body.

use axum::http::{HeaderValue, StatusCode, header};
use toolgate_wire::{Failure, Reply};

use super::{Outcome, RoundAnswer, Rounds, Whole, judge::Next, streamed_unasked};
use crate::upstream::Error;

impl Rounds {
    pub(super) async fn whole(
        mut self,
        mut answer: Whole,
        outcome: &mut Outcome,
    ) -> Result<Whole, Error> {
        let (mut reply, mut out) = (self.reply(false), Vec::new());
        while answer.status.is_success() {
            reply.body(&answer.body);
            let round = self.end_round(&mut reply, &mut out, outcome);
            let calls = match self.judge(&round, outcome).await {
                Next::Finish(calls) => calls,
                Next::Round => {
                    reply.next_round(&mut out);
                    answer = self.next_whole(outcome).await?;
                    continue;
                }
                Next::Attempt(retry) => {
                    let next = self.next_whole(outcome).await;
                    if next.as_ref().is_ok_and(|it| it.status.is_success()) || !retry.is_of_use() {
                        self.leave_attempt(retry, &mut reply, &mut out);
                        answer = next?;
                        continue;
                    }
                    self.keep_attempt(retry, outcome)
                }
            };
            reply.finish(&calls, &mut out);
            self.finish(&reply, &round, calls, outcome);
            answer.body = out.into();
            return Ok(self.labelled(answer, reply.failure(), outcome));
        }
        Ok(self.refused(answer, reply, outcome))
    }

    async fn next_whole(&mut self, outcome: &mut Outcome) -> Result<Whole, Error> {
        match self.next_round(outcome).await? {
            RoundAnswer::Whole(next) => Ok(next),
            RoundAnswer::Events(_) => Err(streamed_unasked()),
        }
    }

    /// The upstream's error, in the client's shape if that is another.
    fn refused(&self, mut answer: Whole, mut reply: Reply, outcome: &mut Outcome) -> Whole {
        if self.plan.translation().is_none() {
            return self.labelled(answer, None, outcome);
        }
        let failure = Failure::read(answer.status.as_u16(), &answer.body);
        let mut out = Vec::new();
        reply.fail(&failure, &mut out);
        answer.body = out.into();
        self.labelled(answer, Some(&failure), outcome)
    }

    /// Gives a translated body its status and type, and notes how the request ended.
    fn labelled(
        &self,
        mut answer: Whole,
        failure: Option<&Failure>,
        outcome: &mut Outcome,
    ) -> Whole {
        outcome.status = answer.status.as_u16();
        let Some(translation) = self.plan.translation() else {
            return answer;
        };
        if let Some(failure) = failure.filter(|_| outcome.status < 400) {
            outcome.status = failure.status();
        }
        answer.status = match failure.filter(|it| !translation.tells_in_stream(it)) {
            Some(it) => StatusCode::from_u16(it.status()).unwrap_or(StatusCode::BAD_GATEWAY),
            None => StatusCode::OK,
        };
        let kind = if translation.is_streamed() && answer.status.is_success() {
            "text/event-stream"
        } else {
            "application/json"
        };
        let headers = &mut answer.headers;
        headers.insert(header::CONTENT_TYPE, HeaderValue::from_static(kind));
        headers.remove(header::CONTENT_ENCODING);
        answer
    }
}
