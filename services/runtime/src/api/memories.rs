//! What callers can do to their own memory, or to their end user's.

use cogwheel_proto::v1::{self, AddNoteRequest, ForgetMemoryRequest, ListMemoriesRequest, MemoryPage, MemorySummary};
use cogwheel_store::{MemoryPlace, StoredMemory};

use super::{Api, Caller, cut_page, page};
use crate::error::{Error, Result};
use crate::memories::{Search, entries};

impl Api {
    pub async fn list_memories(&self, request: ListMemoriesRequest) -> Result<MemoryPage> {
        let caller = self.admit_person(request.caller)?;
        let (found, next_cursor) = match &request.query {
            Some(query) => self.search_memories(&caller, query, request.agent, request.page).await?,
            None => {
                let (limit, below) = page::<Cursor>(request.page)?;
                let mut found = self.host.store.latest_memories(&caller.owner, below.map(|it| it.0), limit + 1).await?;
                let next = cut_page(&mut found, limit, |last| format!("{}.{}", last.place.is_note, last.place.serial));
                (found, next)
            }
        };
        Ok(MemoryPage { items: found.into_iter().filter(|it| caller.may_see(it)).map(summary).collect(), next_cursor })
    }

    async fn search_memories(
        &self,
        caller: &Caller,
        query: &str,
        agent: Option<String>,
        wanted: Option<v1::Page>,
    ) -> Result<(Vec<StoredMemory>, Option<String>)> {
        let (limit, skipped) = page::<u32>(wanted)?;
        let agent = match agent {
            Some(name) => {
                caller.require_agent(&name)?;
                Some(caller.screen(self.catalogue.agent(&caller.owner.namespace, &name).await)?)
            }
            None => None,
        };
        let payers = Vec::from_iter(agent.iter().map(|agent| agent.name.clone()));
        let search = Search { query, agent: agent.as_deref(), payers: &payers, except_thread: None };
        let (ranked, skipped) = (self.memories.rank(&caller.owner, search).await?, skipped.unwrap_or(0) as usize);
        let mut ids: Vec<_> = ranked.into_iter().skip(skipped).collect();
        let next_cursor = cut_page(&mut ids, limit, |_| (skipped + limit as usize).to_string());
        Ok((self.host.store.memories(&caller.owner, &ids).await?, next_cursor))
    }

    pub async fn add_note(&self, request: AddNoteRequest) -> Result<MemorySummary> {
        let owner = self.admit_person(request.caller)?.owner;
        let id = request.id.parse().map_err(|_| Error::invalid("A note's id is a UUID."))?;
        let note = self.host.store.add_note(&owner, entries::note(&owner, id, &request.text)).await?;
        note.map(summary).ok_or_else(not_found)
    }

    pub async fn forget_memory(&self, request: ForgetMemoryRequest) -> Result<()> {
        let (caller, id) = (self.admit_person(request.caller)?, request.id.parse().map_err(|_| not_found())?);
        let found = self.host.store.memories(&caller.owner, &[id]).await?;
        found.first().filter(|memory| caller.may_see(memory)).ok_or_else(not_found)?;
        Ok(self.host.store.forget_memory(&caller.owner, id).await?)
    }

    fn admit_person(&self, caller: Option<v1::Caller>) -> Result<Caller> {
        let caller = self.admit_caller(caller)?;
        if caller.has_no_user {
            let detail = "An app has no memory of its own. Name an end user in X-Cogwheel-User.";
            return Err(Error::refused(400, "end_user_required", detail));
        }
        Ok(caller)
    }
}

impl Caller {
    fn may_see(&self, memory: &StoredMemory) -> bool {
        memory.agent.as_ref().is_none_or(|agent| self.may_use(agent))
    }
}

struct Cursor(MemoryPlace);

impl std::str::FromStr for Cursor {
    type Err = ();

    fn from_str(cursor: &str) -> std::result::Result<Self, ()> {
        let (is_note, serial) = cursor.split_once('.').ok_or(())?;
        Ok(Self(MemoryPlace { is_note: is_note.parse().map_err(drop)?, serial: serial.parse().map_err(drop)? }))
    }
}

fn not_found() -> Error {
    let detail = "There is no such entry. Check its id, and use the token and end user whose memory it is in.";
    Error::refused(404, "memory_not_found", detail)
}

fn summary(StoredMemory { id, place, from_user, text, created_at_ms, run, thread, .. }: StoredMemory) -> MemorySummary {
    let (id, run_id) = (id.to_string(), run.map(String::from));
    MemorySummary { id, is_note: place.is_note, from_user, text, at_ms: created_at_ms, thread, run_id }
}
