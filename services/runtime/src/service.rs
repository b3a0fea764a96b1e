//! Starts a replica on a real database, and serves it.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};
use std::sync::{Arc, LazyLock, OnceLock};
use std::time::Duration;

use axum::Router;
use axum::extract::Request;
use axum::response::IntoResponse;
use cogwheel_engine::Engine;
use cogwheel_engine::plugin::Plugin;
use cogwheel_server::{ClusterToken, Drain, KeyList, Reach, ServerTls, StartError, drain, health};
use cogwheel_store::{ReplicaId, Source, Store};
use tokio::net::TcpListener;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep};
use tonic::Status;
use tower::ServiceExt;
use uuid::Uuid;

use crate::grpc::{self, GrpcNetwork};
use crate::metrics::{METRICS, measure_backlog};
use crate::models::Providers;
use crate::{Config, Error, Models, Parts, Replica, Trust, Tuning};

/// A database that is installed together with the runtime may start later.
const DATABASE_PATIENCE: Duration = Duration::from_secs(120);
const HOSTS_INTERVAL: Duration = Duration::from_secs(5);

pub struct Setup {
    pub listener: TcpListener,
    pub tls: Option<ServerTls>,
    pub advertise: Option<String>,
    pub database: Source,
    pub cluster_token: ClusterToken,
    pub sealing_keys: KeyList,
    pub trust: Trust,
    pub engine: Arc<Engine>,
    pub models: Arc<dyn Models>,
    pub tuning: Tuning,
    pub drain: Drain,
}

pub struct Running(JoinHandle<()>);

impl Running {
    /// Resolves when the runtime has drained.
    pub async fn stopped(self) {
        if let Err(error) = self.0.await {
            tracing::error!(%error, "the runtime's server failed");
        }
    }
}

/// `cogwheel serve runtime`
pub async fn run(config: Config) -> Result<(), StartError> {
    run_with_plugins(config, &[]).await
}

/// As [`run`], for a program that brings plugins of its own. Every replica must have the same ones.
pub async fn run_with_plugins(config: Config, plugins: &[&dyn Plugin]) -> Result<(), StartError> {
    config.throttle.apply();
    let cluster_token = config.cluster_token.token()?;
    let tls = config.tls.load(&config.cluster_token.tls)?;
    let sealing_keys = KeyList::parse("COGWHEEL_SEALING_KEY", config.sealing_key.as_ref())?;
    let drain = config.drain.on_signals(drain::DEFAULT_TIMEOUT)?;
    let listener = cogwheel_server::bind(&config.listen).await?;
    let reach = config
        .reach
        .reach(listener.local_addr().map(|bound| bound.to_string()).into_iter().chain(config.advertise.clone()))?;
    let database = match (config.database_file, config.database) {
        (Some(path), _) => Source::File(path),
        (None, Some(url)) => Source::Url(url.expose().to_owned()),
        (None, None) => return Err(StartError("there is no database: give --database or --database-file".into())),
    };
    close_to_resources(&database, &reach).await;
    let setup = Setup {
        listener,
        tls,
        advertise: config.advertise,
        database,
        cluster_token,
        sealing_keys,
        // Whether a program may run is the proxy's decision.
        trust: Trust {
            host_access_from_api: true,
            model_folders: config.allow_model_folders,
            identity_namespaces: config.identity_namespaces,
        },
        engine: Arc::new(Engine::with_plugins(plugins)),
        models: Arc::new(Providers(reach.clone())),
        tuning: Tuning {
            max_tool_seconds: config.max_tool_seconds,
            reach,
            memory: config.memory.bytes(),
            ..config.tuning
        },
        drain: drain.clone(),
    };
    let running = tokio::select! {
        biased;
        running = start(setup) => running?,
        () = drain.unready() => return Ok(()),
    };
    running.stopped().await;
    Ok(())
}

/// Keeps resources from naming the database's hosts, also those that its file names later.
async fn close_to_resources(database: &Source, reach: &Reach) {
    async fn update(database: &Source, reach: &Reach) {
        if let Ok(options) = database.options().await {
            reach.set_databases(options.hosts());
        }
    }
    update(database, reach).await;
    if matches!(database, Source::File(_)) {
        let (database, reach) = (database.clone(), reach.clone());
        tokio::spawn(async move {
            loop {
                sleep(HOSTS_INTERVAL).await;
                update(&database, &reach).await;
            }
        });
    }
}

/// Gives a runtime that is ready, and serves until its drain is over.
pub async fn start(setup: Setup) -> Result<Running, StartError> {
    LazyLock::force(&METRICS);
    let Setup { listener, tls, database, cluster_token, sealing_keys, trust, engine, models, tuning, drain, .. } =
        setup;
    let bound = listener.local_addr().map_err(|error| StartError(format!("cannot tell where it listens: {error}")))?;
    let address = setup.advertise.unwrap_or_else(|| reachable(bound).to_string());
    cogwheel_server::Link::new(&address, cluster_token.clone())?;

    let started = Arc::new(OnceLock::new());
    let (announce, announced) = oneshot::channel::<Arc<Replica>>();
    let (router, server_drain) = (router(started.clone()), drain.clone());
    let server = tokio::spawn(async move {
        // It stays reachable while it drains, because its runs' streams and tool results come through this port.
        let stop = async {
            if let Ok(replica) = announced.await {
                replica.drained().await;
            }
        };
        cogwheel_server::serve_with_tls(listener, tls, router, &server_drain, stop).await;
    });

    let parts = |store: Arc<dyn Store>| Parts {
        id: ReplicaId(Uuid::new_v4()),
        address: address.clone(),
        engine: engine.clone(),
        store,
        models: models.clone(),
        network: Arc::new(GrpcNetwork::new(cluster_token.clone())),
        clock: Arc::new(|| jiff::Timestamp::now().as_millisecond()),
        sealing_keys: sealing_keys.clone(),
        trust: trust.clone(),
        tuning: tuning.clone(),
        drain: drain.clone(),
    };
    let open = || database.open(tuning.database_connections.into());
    let replica = connect(open, |store| Replica::start(parts(store))).await?;
    replica.host.spawn(measure_backlog(replica.host.store.clone()));
    started.get_or_init(|| Started { routes: grpc::routes(&replica, &cluster_token), replica: replica.clone() });
    tracing::info!(id = %replica.id().0, %address, "the runtime is ready");
    _ = announce.send(replica);
    Ok(Running(server))
}

struct Started {
    replica: Arc<Replica>,
    routes: Router,
}

/// Probes are answered from the first moment, so a runtime that waits for its database is seen as unready, not dead.
fn router(started: Arc<OnceLock<Started>>) -> Router {
    let probed = started.clone();
    let readiness = move || probed.get().map_or(Err("waiting for the database".into()), |it| it.replica.readiness());
    health::routes(readiness).fallback(move |request: Request| async move {
        match started.get() {
            Some(started) => started.routes.clone().oneshot(request).await.into_response(),
            None => Status::from(Error::no_database()).into_http(),
        }
    })
}

/// Opens the database and starts on it, for as long as that may yet succeed.
async fn connect<S, R, Opening, Starting>(
    open: impl Fn() -> Opening,
    start: impl Fn(S) -> Starting,
) -> Result<R, StartError>
where
    Opening: Future<Output = cogwheel_store::Result<S>>,
    Starting: Future<Output = Result<R, Error>>,
{
    let give_up_at = Instant::now() + DATABASE_PATIENCE;
    loop {
        let cause = match open().await {
            Err(cogwheel_store::Error::Setup(mistake)) => return Err(StartError(mistake)),
            Err(error) => error.to_string(),
            Ok(store) => match start(store).await {
                Ok(replica) => return Ok(replica),
                Err(error) => error.to_string(),
            },
        };
        if Instant::now() >= give_up_at {
            return Err(StartError(format!("{cause}. Check that it is running, and the address in --database.")));
        }
        tracing::warn!(%cause, "waiting for the database");
        sleep(Duration::from_secs(1)).await;
    }
}

/// For a wildcard address, the one that the default route would use.
fn reachable(bound: SocketAddr) -> SocketAddr {
    if !bound.ip().is_unspecified() {
        return bound;
    }
    // Connecting a UDP socket only consults the routing table. These ranges are reserved for documentation.
    let (elsewhere, loopback): (IpAddr, IpAddr) = match bound {
        SocketAddr::V4(_) => (Ipv4Addr::new(192, 0, 2, 1).into(), Ipv4Addr::LOCALHOST.into()),
        SocketAddr::V6(_) => (Ipv6Addr::new(0x2001, 0xdb8, 0, 0, 0, 0, 0, 1).into(), Ipv6Addr::LOCALHOST.into()),
    };
    let routed = UdpSocket::bind((bound.ip(), 0))
        .and_then(|socket| socket.connect((elsewhere, 9)).and_then(|()| socket.local_addr()));
    SocketAddr::new(routed.map_or(loopback, |local| local.ip()), bound.port())
}

#[cfg(test)]
mod tests {
    use std::future::ready;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn the_database_has_2_minutes_to_come_up() {
        for (up_after, connects, waited) in [(119, true, 119), (121, false, 120)] {
            let began = Instant::now();
            let open = || {
                let is_up = began.elapsed().as_secs() >= up_after;
                ready(if is_up { Ok(()) } else { Err(cogwheel_store::Error::Unavailable("refused".into())) })
            };
            let outcome = connect(open, |()| ready(Ok::<(), Error>(()))).await;
            assert_eq!((outcome.is_ok(), began.elapsed().as_secs()), (connects, waited), "{outcome:?}");
        }
    }
}
