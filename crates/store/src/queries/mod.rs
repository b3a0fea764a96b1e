//! The statements that both back ends share, in a trait for each job.

mod calls;
mod catalogue;
mod chats;
mod cluster;
mod erasing;
mod journal;
mod outbox;
mod oversight;
mod threads;

pub use self::calls::CallQueries;
pub use self::catalogue::CatalogueQueries;
pub use self::chats::ChatQueries;
pub use self::cluster::ClusterQueries;
pub(crate) use self::cluster::{CLUSTER, read_cluster};
pub use self::erasing::ErasureQueries;
pub use self::journal::JournalQueries;
pub use self::outbox::OutboxQueries;
pub use self::oversight::OversightQueries;
pub use self::threads::ThreadQueries;
pub(crate) use self::threads::{RUN_COLUMNS, RUN_TABLES};
use crate::Scope;
use crate::sql::Value;

/// Operations of one plain statement.
pub trait Queries:
    ThreadQueries
    + JournalQueries
    + CallQueries
    + ClusterQueries
    + OutboxQueries
    + ChatQueries
    + OversightQueries
    + ErasureQueries
    + CatalogueQueries
{
}

impl<T> Queries for T where
    T: ThreadQueries
        + JournalQueries
        + CallQueries
        + ClusterQueries
        + OutboxQueries
        + ChatQueries
        + OversightQueries
        + ErasureQueries
        + CatalogueQueries
{
}

/// The frequent reads of a few small rows that take Postgres far longer to plan than to answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Lookup {
    Run,
    Mail,
    Survey,
}

impl Lookup {
    pub(crate) const ALL: [Self; 3] = [Self::Run, Self::Mail, Self::Survey];

    pub(crate) fn sql(self) -> String {
        match self {
            Self::Run => threads::run_by_id(),
            Self::Mail => journal::MAIL.into(),
            Self::Survey => journal::SURVEY.into(),
        }
    }

    pub(crate) fn parameters(self) -> &'static [&'static str] {
        match self {
            Self::Run => &["uuid"],
            Self::Mail => &["bigint"; 4],
            Self::Survey => &["bigint"; 2],
        }
    }
}

/// The rest of a list, each item after a comma, as parameters that follow those given. It is padded, so that a few
/// statements serve lists of every length.
pub(crate) fn listed<T: Copy + Into<Value>>(mut params: Vec<Value>, items: &[T]) -> (String, Vec<Value>) {
    let before = params.len();
    params.extend(items.iter().cycle().take(items.len().next_power_of_two()).map(|item| (*item).into()));
    ((before + 1..=params.len()).map(|index| format!(", ${index}")).collect(), params)
}

/// A condition on the columns of an owner and a name. Its parameters follow those given.
pub(crate) fn within(scope: &Scope, mut params: Vec<Value>) -> (String, Vec<Value>) {
    params.push((&scope.namespace).into());
    let mut filter = format!("namespace = ${}", params.len());
    for (column, part) in [("identity", &scope.identity), ("end_user", &scope.end_user), ("name", &scope.thread)] {
        if let Some(part) = part {
            params.push(part.into());
            filter += &format!(" and {column} = ${}", params.len());
        }
    }
    (filter, params)
}
