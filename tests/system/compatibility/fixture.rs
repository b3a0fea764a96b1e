//! A database that is kept in a file, and the services on it.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::Path;

use tempfile::TempDir;
use tokio::net::{TcpListener, TcpStream};
use tokio_util::task::AbortOnDropHandle;
use url::Url;

use crate::harness::api::Api;
use crate::harness::bank::Bank;
use crate::harness::cluster::{self, SHORT_LEASE, token};
use crate::harness::model::Model;
use crate::harness::postgres::Database;
use crate::harness::release::Release;
use crate::harness::service::Service;
use crate::harness::{process, wait};

pub(super) enum Storage {
    Sqlite(TempDir),
    Postgres(Database),
}

impl Storage {
    pub(super) fn name(&self) -> &'static str {
        match self {
            Self::Sqlite(_) => "sqlite",
            Self::Postgres(_) => "postgres",
        }
    }

    /// The model's and the bank's. They are sealed in the stored resources, so they can never change.
    pub(super) fn addresses(&self) -> [SocketAddr; 2] {
        let ports = match self {
            Self::Sqlite(_) => [19_701, 19_702],
            Self::Postgres(_) => [19_703, 19_704],
        };
        ports.map(|port| (Ipv4Addr::LOCALHOST, port).into())
    }

    fn url(&self) -> String {
        match self {
            Self::Sqlite(folder) => format!("sqlite:{}", folder.path().join("db").display()),
            Self::Postgres(database) => database.url().into(),
        }
    }

    pub(super) async fn save(&self, release: &Path) {
        match self {
            Self::Sqlite(folder) => {
                // Small pages make a small file.
                let copy = folder.path().join("copy");
                let compact = format!("pragma page_size = 512; vacuum into '{}'", copy.display());
                rusqlite::Connection::open(folder.path().join("db")).unwrap().execute_batch(&compact).unwrap();
                std::fs::copy(copy, release.join("sqlite.db")).unwrap();
            }
            Self::Postgres(_) => {
                let mut command = process::command("pg_dump");
                command.args(["--no-owner", "--no-privileges", "--column-inserts", &self.url()]);
                let dump = process::run(command).await;
                // Other versions of Postgres do not know all of these.
                let is_portable = |line: &&str| !["\\", "--", "SET transaction_"].iter().any(|it| line.starts_with(it));
                let lines = dump.success().lines().filter(|line| !line.is_empty()).filter(is_portable);
                std::fs::write(release.join("postgres.sql"), lines.flat_map(|line| [line, "\n"]).collect::<String>())
                    .unwrap();
            }
        }
    }

    pub(super) async fn restore(&self, release: &Path) {
        match self {
            Self::Sqlite(folder) => _ = std::fs::copy(release.join("sqlite.db"), folder.path().join("db")).unwrap(),
            Self::Postgres(database) => {
                let dump = std::fs::read_to_string(release.join("postgres.sql")).unwrap();
                database.client().await.batch_execute(&dump).await.unwrap();
            }
        }
    }
}

/// Dropping it is a crash of every service.
pub(super) struct Deployment {
    pub(super) api: Api,
    /// The runtime goes first, so that it sees nothing of the others' end.
    _services: [Service; 3],
    pub(super) model: Model,
    pub(super) bank: Bank,
    _relays: [AbortOnDropHandle<()>; 2],
}

impl Deployment {
    pub(super) async fn start(release: Release, storage: &Storage) -> Self {
        let (model, bank, [at_model, at_bank]) = (Model::start().await, Bank::start().await, storage.addresses());
        let relays = [relay(at_model, &model.base_url()).await, relay(at_bank, &bank.url()).await];

        let mut command = cluster::runtime(&storage.url());
        command.args(SHORT_LEASE);
        let runtime = Service::start("runtime", release.version_of(&command)).await;
        let edge =
            |name| Service::start(name, release.version_of(&cluster::edge(name, std::slice::from_ref(&runtime), &[])));
        let (frontend, proxy) = tokio::join!(edge("frontend"), edge("mcp-proxy"));
        let api = frontend.api.with_token(token::ADMIN);
        Self { api, _services: [runtime, frontend, proxy], model, bank, _relays: relays }
    }
}

/// Makes the server of `url` answer at `address` too, once no other test has that.
async fn relay(address: SocketAddr, url: &str) -> AbortOnDropHandle<()> {
    let server = Url::parse(url).unwrap().socket_addrs(|| None).unwrap()[0];
    let listener = wait::find(&format!("{address} to be free"), async || TcpListener::bind(address).await.ok()).await;
    AbortOnDropHandle::new(tokio::spawn(async move {
        while let Ok((mut client, _)) = listener.accept().await {
            tokio::spawn(async move {
                tokio::io::copy_bidirectional(&mut client, &mut TcpStream::connect(server).await?).await
            });
        }
    }))
}
