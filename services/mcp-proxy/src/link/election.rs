//! Chooses among the catalogues that the runtimes send.

use std::collections::BTreeMap;
use std::time::Duration;

use cogwheel_proto::v1::Catalogue;
use tokio::time::Instant;

/// How long a lower revision must be the best on offer before it is believed. A replica that only lags catches up
/// sooner, and going back to its catalogue could allow a tool that was just denied.
const SETTLING: Duration = Duration::from_secs(3);

#[derive(Default)]
pub(super) struct Election {
    /// The latest from each attached runtime, by its address.
    offers: BTreeMap<String, Catalogue>,
    in_force: Option<i64>,
    unsupported_since: Option<Instant>,
}

impl Election {
    /// Gives the catalogue back if it is to be put in force.
    pub(super) fn offer(&mut self, runtime: &str, catalogue: Catalogue) -> Option<&Catalogue> {
        let wins = Some(catalogue.revision) >= self.in_force;
        if wins {
            (self.in_force, self.unsupported_since) = (Some(catalogue.revision), None);
        }
        self.offers.insert(runtime.to_owned(), catalogue);
        self.offers.get(runtime).filter(|_| wins)
    }

    pub(super) fn withdraw(&mut self, runtime: &str) {
        self.offers.remove(runtime);
        self.unsupported_since = None;
    }

    /// Gives a lower catalogue to put in force, if no runtime has ours any more: the database was restored.
    pub(super) fn review(&mut self) -> Option<&Catalogue> {
        let best = self.offers.values().max_by_key(|catalogue| catalogue.revision)?;
        if Some(best.revision) >= self.in_force
            || self.unsupported_since.get_or_insert_with(Instant::now).elapsed() < SETTLING
        {
            return None;
        }
        (self.in_force, self.unsupported_since) = (Some(best.revision), None);
        Some(best)
    }

    pub(super) fn voters(&self) -> usize {
        self.offers.len()
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::advance;

    use super::*;

    fn at(revision: i64) -> Catalogue {
        Catalogue { revision, ..Catalogue::default() }
    }

    #[tokio::test(start_paused = true)]
    async fn a_replica_that_lags_is_not_followed() {
        let mut election = Election::default();
        assert_eq!(election.offer("a", at(7)), Some(&at(7)));
        assert_eq!(election.offer("b", at(6)), None);
        assert_eq!(election.review(), None);
        advance(SETTLING).await;
        assert_eq!(election.review(), None);

        election.withdraw("a");
        assert_eq!(election.review(), None);
        election.offer("b", at(7));
        advance(SETTLING).await;
        assert_eq!(election.review(), None);
    }

    #[tokio::test(start_paused = true)]
    async fn a_restored_database_is_followed() {
        let mut election = Election::default();
        election.offer("a", at(7));
        election.withdraw("a");
        advance(SETTLING).await;
        assert_eq!(election.review(), None, "with no runtime up, the catalogue stays");

        assert_eq!(election.offer("a", at(2)), None);
        assert_eq!(election.review(), None);
        advance(SETTLING).await;
        assert_eq!(election.review(), Some(&at(2)));
        assert_eq!(election.offer("a", at(3)), Some(&at(3)));
    }
}
