//! Which session is whose, how many there may be, and how long they live.

use std::{
    collections::HashMap,
    fs, io,
    path::Path,
    sync::{Arc, Weak},
    time::Duration,
};

use cogwheel_tool_host::{Caller, Erasure};
use parking_lot::Mutex;
use tokio::{
    sync::{Mutex as AsyncMutex, OwnedMutexGuard},
    time::{Instant, sleep},
};

use crate::{
    browser::Browser,
    config::Settings,
    context::no_page,
    failure::{Code, Result},
    session::Session,
};

const MAX_WAITING_CALLS: usize = 32;
const SWEEP_INTERVAL: Duration = Duration::from_secs(5);

pub(crate) struct Sessions {
    pub settings: Arc<Settings>,
    /// Sessions keep the browser alive, so it stops with the last of them.
    browser: AsyncMutex<Weak<Browser>>,
    /// A call holds its slot, or a reference to it while it waits. So a thread's calls take turns.
    slots: Mutex<HashMap<Caller, Arc<AsyncMutex<Slot>>>>,
}

struct Slot {
    session: Option<Arc<Session>>,
    used: Instant,
}

/// One call's use of a session.
pub(crate) struct Turn {
    pub session: Arc<Session>,
    slot: OwnedMutexGuard<Slot>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum IfAbsent {
    Open,
    Fail,
}

impl Sessions {
    pub(crate) fn new(settings: Settings) -> Arc<Self> {
        let sessions =
            Arc::new(Self { settings: Arc::new(settings), browser: Default::default(), slots: Mutex::default() });
        let weak = Arc::downgrade(&sessions);
        tokio::spawn(async move {
            while weak.upgrade().map(|sessions| sessions.sweep()).is_some() {
                sleep(SWEEP_INTERVAL).await;
            }
        });
        sessions
    }

    pub(crate) async fn turn(&self, caller: &Caller, if_absent: IfAbsent) -> Result<Turn> {
        self.sweep();
        let mut slot = self.slot(caller, if_absent)?.lock_owned().await;
        let session = match slot.session.clone() {
            Some(session) => session,
            None if if_absent == IfAbsent::Fail => return Err(no_page()),
            None => Arc::new(Session::open(self.browser().await?, self.settings.clone(), caller.clone()).await?),
        };
        slot.session = Some(session.clone());
        // A crash between two calls is told to the second, which expects its page to be there.
        let turn = Turn { session, slot };
        turn.tell(turn.session.context().check_alive())?;
        Ok(turn)
    }

    pub(crate) fn close_all(&self) {
        self.slots.lock().clear();
    }

    /// Ends these callers' sessions once their running calls are over, and removes the files that were kept for them.
    pub(crate) async fn forget(&self, erasure: Erasure) -> io::Result<()> {
        let slots: Vec<_> = self.slots.lock().extract_if(|caller, _| erasure.covers(&caller.tag())).collect();
        for (_, slot) in slots {
            slot.lock().await.session = None;
        }
        let settings = self.settings.clone();
        let remove = move || {
            let artifacts = settings.artifacts.as_ref().map(|artifacts| &artifacts.folder);
            settings.downloads.iter().chain(artifacts).try_for_each(|parent| remove_folders(parent, &erasure))
        };
        tokio::task::spawn_blocking(remove).await?
    }

    fn slot(&self, caller: &Caller, if_absent: IfAbsent) -> Result<Arc<AsyncMutex<Slot>>> {
        let mut slots = self.slots.lock();
        let Settings { max_contexts, idle_timeout, .. } = *self.settings;
        // A session whose browser has crashed stays only to say so, and takes no room.
        let is_live = |slot: &&Arc<AsyncMutex<Slot>>| !slot.try_lock().is_ok_and(|slot| slot.is_lost());
        match slots.get(caller) {
            Some(slot) if Arc::strong_count(slot) > MAX_WAITING_CALLS => {
                Err(Code::LimitReached.because(format!("{MAX_WAITING_CALLS} calls are waiting for this browser.")))
            }
            Some(slot) => Ok(slot.clone()),
            None if if_absent == IfAbsent::Fail => Err(no_page()),
            None if slots.values().filter(is_live).count() >= max_contexts => Err(Code::LimitReached.because(format!(
                "All {max_contexts} browser contexts are in use. One is freed by close_browser, or after \
                 {idle_timeout:?} without a call. --max-contexts allows more."
            ))),
            None => {
                let slot = Arc::new(AsyncMutex::new(Slot { session: None, used: Instant::now() }));
                slots.insert(caller.clone(), slot.clone());
                Ok(slot)
            }
        }
    }

    async fn browser(&self) -> Result<Arc<Browser>> {
        let mut known = self.browser.lock().await;
        if let Some(browser) = known.upgrade().filter(|browser| !browser.connection.is_closed()) {
            return Ok(browser);
        }
        let browser = Arc::new(Browser::start(&self.settings.source).await?);
        *known = Arc::downgrade(&browser);
        Ok(browser)
    }

    fn sweep(&self) {
        let is_over = |slot: &Slot| slot.session.is_none() || slot.used.elapsed() >= self.settings.idle_timeout;
        let is_unused = |_: &Caller, slot: &mut Arc<AsyncMutex<Slot>>| {
            Arc::strong_count(slot) == 1 && slot.try_lock().is_ok_and(|slot| is_over(&slot))
        };
        // They are dropped outside the lock, since the last one waits for the browser to end.
        let ended: Vec<_> = self.slots.lock().extract_if(is_unused).collect();
        drop(ended);
    }
}

fn remove_folders(parent: &Path, erasure: &Erasure) -> io::Result<()> {
    for entry in fs::read_dir(parent)? {
        let entry = entry?;
        if erasure.covers(&entry.file_name().to_string_lossy()) {
            fs::remove_dir_all(entry.path())?;
        }
    }
    Ok(())
}

impl Slot {
    fn is_lost(&self) -> bool {
        self.session.as_ref().is_some_and(|session| session.context().browser.connection.is_closed())
    }
}

impl Turn {
    /// For what the call ends with.
    pub(crate) fn tell<T>(&self, outcome: Result<T>) -> Result<T> {
        outcome.inspect_err(|failure| self.session.context().told(failure))
    }

    pub(crate) fn close(mut self) {
        self.slot.session = None;
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        self.slot.used = Instant::now();
        if self.slot.is_lost() {
            self.slot.session = None;
        }
    }
}
