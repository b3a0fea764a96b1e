//! A call that is held: for a person, for the reviewer, or for another agent's answer. Each hold has a deadline.

use cogwheel_chat::{ModelError, Reply};
use cogwheel_proto::journal::event::Kind;
use cogwheel_proto::journal::{ApprovalRelayed, Awaited, CallDecided, CallHeld, CallStatus};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::inference::Asker;
use crate::plugin::{Approver, CallView, Phase, Verdict};
use crate::state::Outcome;
use crate::text::excerpt;
use crate::toolbox::AGENTS;
use crate::transition::{End, Transition};
use crate::{Command, OutputSchema, prompts, wording};

const DEFAULT_APPROVAL_SECONDS: u32 = 86_400;
/// A sub-agent's run always ends, and may itself wait for people.
const SUB_AGENT_SECONDS: u32 = 400 * 86_400;
/// From this score on, the reviewer denies.
const DENYING_SCORE: f64 = 80.0;
const MAX_REVIEW_BYTES: usize = 8 << 10;

impl From<Approver> for Awaited {
    fn from(approver: Approver) -> Self {
        match approver {
            Approver::Reviewer => Self::Reviewer,
            Approver::Owner => Self::Owner,
            Approver::Admin => Self::Admin,
        }
    }
}

#[derive(Serialize, Deserialize)]
struct Review {
    risk_level: String,
    risk_score: serde_json::Number,
    rationale: String,
    #[serde(default)]
    evidence: Value,
}

impl Review {
    /// Gives its score too.
    fn read(reply: &str) -> Option<(Self, f64)> {
        let json = Some(OutputSchema::json_in(reply)).filter(|json| json.len() <= MAX_REVIEW_BYTES)?;
        let review: Self = serde_json::from_str(json).ok()?;
        let score = review.risk_score.as_f64().filter(|score| (0.0..=100.0).contains(score))?;
        Some((review, score))
    }
}

impl Transition<'_> {
    /// Keeps a call that has just been opened from the proxies.
    pub(crate) fn hold_call(&mut self, number: u32, awaited: Awaited) {
        let agent = &self.run.agent;
        let seconds = match awaited {
            Awaited::Agent => SUB_AGENT_SECONDS,
            Awaited::Peer => agent.remote_timeout_seconds,
            // A run that an earlier release started has no setting.
            _ if agent.approval_timeout_seconds == 0 => DEFAULT_APPROVAL_SECONDS,
            _ => agent.approval_timeout_seconds,
        };
        let shown = self.run.running_call(number).filter(|_| matches!(awaited, Awaited::Owner | Awaited::Admin));
        let (tool, args_json) =
            shown.map(|(step, call)| (step.tool.clone(), call.args_json.clone())).unwrap_or_default();
        let deadline_ms = self.env.now_ms + i64::from(seconds) * 1000;
        self.emit(Kind::CallHeld(CallHeld { number, awaited: awaited.into(), deadline_ms, tool, args_json }));
    }

    /// Gives up the holds whose time has run out. The reviewer's end with its model call.
    pub(crate) fn expire_holds(&mut self, due_by_ms: i64) -> Result<(), End> {
        let overdue = self.run.held_calls().filter(|(.., hold)| hold.deadline_ms <= due_by_ms);
        for (number, awaited) in overdue.map(|(_, call, hold)| (call.number, hold.awaited)).collect::<Vec<_>>() {
            match awaited {
                Awaited::Reviewer => {}
                Awaited::Owner | Awaited::Admin => {
                    let (by, reason) = ("(deadline)".into(), "Nobody decided in time.".into());
                    self.decide(CallDecided { number, approved: false, by, reason, review_json: None })?;
                }
                Awaited::Agent | Awaited::Peer => {
                    let content = wording::unknown_outcome("The agent did not answer in time.");
                    self.close_call(number, Outcome::new(CallStatus::Unknown, content))?;
                    if awaited == Awaited::Peer {
                        return Err(wording::peer_timed_out(self.run.agent.remote_timeout_seconds));
                    }
                }
            }
        }
        Ok(())
    }

    /// Sees to it that each hold ends: the reviewer is asked, and a timer is set for the others.
    pub(crate) fn await_holds(&mut self) -> Result<(), End> {
        let timed = self.run.held_calls().filter(|(.., hold)| hold.awaited != Awaited::Reviewer);
        let at_ms = timed.map(|(.., hold)| hold.deadline_ms).min();
        self.decision.commands.extend(at_ms.map(|at_ms| Command::SetTimer { at_ms }));
        match self.call_under_review() {
            Some(number) => self.ask_model(Asker::Reviewer, |view| prompts::reviewer(view, number)).map(drop),
            None => Ok(()),
        }
    }

    pub(crate) fn person_decided(&mut self, decided: CallDecided) -> Result<(), End> {
        let awaited = self.run.running_call(decided.number).and_then(|(_, call)| Some(call.hold?.awaited));
        if matches!(awaited, Some(Awaited::Owner | Awaited::Admin)) {
            self.decide(decided)?;
        }
        self.advance()
    }

    /// Anything but a well-formed verdict with a low score denies.
    pub(crate) fn read_review(&mut self, reply: Result<&Reply, &ModelError>) -> Result<(), End> {
        self.count_reply(reply.map_or_else(|error| error.usage, |reply| reply.usage), None);
        let Some(number) = self.call_under_review() else { return Ok(()) };
        let (approved, reason, review_json) = match reply.map(|reply| Review::read(&reply.text)) {
            Ok(Some((review, score))) => {
                (score < DENYING_SCORE, excerpt(&review.rationale, 1000).into(), serde_json::to_string(&review).ok())
            }
            Ok(None) => (false, "The reviewer's answer was malformed.".into(), None),
            Err(error) => (false, format!("The reviewer failed. {}", error.message), None),
        };
        self.decide(CallDecided { number, approved, by: "(reviewer)".into(), reason, review_json })
    }

    /// A relay may come twice, and must be announced once.
    pub(crate) fn relay(&mut self, relay: ApprovalRelayed) -> Result<(), End> {
        let awaits_agent = self.run.held_calls().any(|(.., hold)| hold.awaited == Awaited::Agent);
        if awaits_agent && !self.run.has_relayed(&relay) {
            self.emit(Kind::ApprovalRelayed(relay));
        }
        Ok(())
    }

    /// The earliest, so that it stays the same from the request to the reply.
    fn call_under_review(&self) -> Option<u32> {
        self.run.held_calls().find(|(.., hold)| hold.awaited == Awaited::Reviewer).map(|(_, call, _)| call.number)
    }

    fn decide(&mut self, decided: CallDecided) -> Result<(), End> {
        let number = decided.number;
        let Some((step, held)) = self.run.running_call(number) else { return Ok(()) };
        let (tool, args) = (step.tool.clone(), serde_json::from_str(&held.args_json).unwrap_or_default());
        let (awaited, target) = (held.hold.map(|hold| hold.awaited), held.target.clone());
        let call = CallView { tool: &tool, args: &args, outcome: None };
        let denial = match decided.approved {
            false => Some(wording::denied(&decided)),
            // The policy may have become stricter during the wait.
            true => match self.ask_gates(call)? {
                Some(Verdict::Block(why)) => Some(why),
                Some(Verdict::Suspend(now)) if now > approver(awaited) => Some(wording::POLICY_CHANGED.into()),
                _ => None,
            },
        };
        self.emit(Kind::CallDecided(decided));
        if let Some(why) = denial {
            return self.close_call(number, Outcome::new(CallStatus::Denied, why));
        }
        self.run_phase(Phase::BeforeTool, Some(call))?;
        match target {
            None => return self.run_built_in_tools(&[number]),
            // A call has one wait, and the decision took it. So the agent's answer is awaited by a call of its own.
            Some(target) if target.server == AGENTS => {
                let steps = self.run.turn.rounds.last().into_iter().flat_map(|round| &round.steps);
                let index = steps.take_while(|step| step.call.as_ref().is_none_or(|it| it.number != number)).count();
                self.record_outcome(number, tool.clone(), Outcome::new(CallStatus::Ok, wording::AGENT_APPROVED), false);
                let asking = self.open_call(u32::try_from(index).unwrap_or(u32::MAX), &tool, &args, Some(target));
                self.hold_call(asking, Awaited::Agent);
            }
            Some(_) => self.dispatch(number),
        }
        Ok(())
    }
}

fn approver(awaited: Option<Awaited>) -> Approver {
    match awaited {
        Some(Awaited::Admin) => Approver::Admin,
        Some(Awaited::Owner) => Approver::Owner,
        _ => Approver::Reviewer,
    }
}
