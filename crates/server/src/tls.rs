//! TLS on the way to the runtimes. The certificate proves the runtime, and the cluster token proves its client.
//!
//! The files are read again for each handshake, which is rare because connections last. So a renewed certificate
//! needs no restart, and there is no watcher that could miss how Kubernetes swaps a mounted Secret.

use std::fmt;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::{ClientConfig, RootCertStore, ServerConfig};
use tokio::net::TcpStream;
use tokio_rustls::{TlsAcceptor, TlsConnector, client, server};
use tokio_util::either::Either;

use crate::StartError;

#[derive(Debug, Clone, Default, clap::Args)]
pub struct ClientTlsArgs {
    /// Reach runtimes over TLS, and trust only the CAs in this PEM file. It is read again when it changes
    #[arg(long, env = "COGWHEEL_TLS_CA", value_name = "FILE", requires = "tls_server_name")]
    pub tls_ca: Option<PathBuf>,

    /// The name that the runtimes' certificate must have, whichever address they are reached at
    #[arg(long, env = "COGWHEEL_TLS_SERVER_NAME", value_name = "NAME", requires = "tls_ca")]
    pub tls_server_name: Option<String>,

    /// While this file has anything in it, also work with services that have no TLS, so that it can be turned on or
    /// off in a rollout
    #[arg(long, env = "COGWHEEL_TLS_OPTIONAL_WHILE", value_name = "FILE", requires = "tls_ca")]
    pub tls_optional_while: Option<PathBuf>,
}

#[derive(Debug, Clone, Default, clap::Args)]
pub struct ServerTlsArgs {
    /// Serve gRPC only over TLS, with the certificate chain in this PEM file. It is read again when it changes.
    /// /healthz, /readyz and /metrics still answer plain HTTP
    #[arg(long, env = "COGWHEEL_TLS_CERT", value_name = "FILE", requires = "tls_key")]
    pub tls_cert: Option<PathBuf>,

    /// That certificate's private key, as a PEM file
    #[arg(long, env = "COGWHEEL_TLS_KEY", value_name = "FILE", requires = "tls_cert")]
    pub tls_key: Option<PathBuf>,
}

impl ClientTlsArgs {
    pub(crate) fn load(&self) -> Result<Option<ClientTls>, StartError> {
        let (Some(ca), Some(name)) = (&self.tls_ca, &self.tls_server_name) else { return Ok(None) };
        let name = ServerName::try_from(name.trim().to_owned()).map_err(|_| {
            StartError(format!("--tls-server-name {name:?} is not a DNS name. Give it without a port."))
        })?;
        let config = Arc::new(Reloading::new([ca.clone()], client_config)?);
        Ok(Some(ClientTls { name, config, plain: self.plain_text() }))
    }

    fn plain_text(&self) -> PlainText {
        self.tls_optional_while.clone().map_or(PlainText::Never, PlainText::While)
    }
}

impl ServerTlsArgs {
    /// A runtime is also its peers' client, so it needs both halves or neither.
    pub fn load(&self, client: &ClientTlsArgs) -> Result<Option<ServerTls>, StartError> {
        match (&self.tls_cert, &self.tls_key, &client.tls_ca) {
            (None, None, None) => Ok(None),
            (Some(chain), Some(key), Some(_)) => ServerTls::new(chain, key, client.plain_text()).map(Some),
            _ => Err(StartError(
                "for TLS, a runtime needs all of --tls-cert, --tls-key, --tls-ca and --tls-server-name".to_owned(),
            )),
        }
    }
}

/// When a connection may do without TLS.
#[derive(Debug, Clone)]
enum PlainText {
    Never,
    While(PathBuf),
    Always,
}

impl PlainText {
    fn is_allowed(&self) -> bool {
        match self {
            Self::Never => false,
            Self::While(file) => std::fs::metadata(file).is_ok_and(|file| file.len() > 0),
            Self::Always => true,
        }
    }
}

#[derive(Debug, Clone)]
pub(crate) struct ClientTls {
    name: ServerName<'static>,
    config: Arc<Reloading<ClientConfig, 1>>,
    plain: PlainText,
}

impl ClientTls {
    pub(crate) async fn connect(&self, address: &str) -> io::Result<Either<client::TlsStream<TcpStream>, TcpStream>> {
        let open = async || {
            let stream = TcpStream::connect(address).await?;
            stream.set_nodelay(true).map(|()| stream)
        };
        match TlsConnector::from(self.config.current()).connect(self.name.clone(), open().await?).await {
            Err(error) if has_no_tls(&error) && self.plain.is_allowed() => {
                tracing::warn!(runtime = address, "a runtime has no TLS, so calls to it are in the clear");
                open().await.map(Either::Right)
            }
            stream => stream.map(Either::Left),
        }
    }
}

/// A server without TLS answers a handshake in HTTP, or hangs up. One with a bad certificate does neither.
fn has_no_tls(error: &io::Error) -> bool {
    matches!(error.get_ref().and_then(|cause| cause.downcast_ref()), None | Some(rustls::Error::InvalidMessage(_)))
}

#[derive(Debug, Clone)]
pub struct ServerTls {
    config: Arc<Reloading<ServerConfig, 2>>,
    plain: PlainText,
}

impl ServerTls {
    /// The first byte of every TLS connection, and of no HTTP request.
    pub(crate) const HANDSHAKE: u8 = 0x16;

    /// For a port whose clients choose, by the scheme of the URL that they were given.
    pub fn beside_plain_text(chain: &Path, key: &Path) -> Result<Self, StartError> {
        Self::new(chain, key, PlainText::Always)
    }

    fn new(chain: &Path, key: &Path, plain: PlainText) -> Result<Self, StartError> {
        Ok(Self { config: Arc::new(Reloading::new([chain.to_owned(), key.to_owned()], server_config)?), plain })
    }

    pub(crate) fn is_optional(&self) -> bool {
        self.plain.is_allowed()
    }

    pub(crate) async fn accept(&self, stream: TcpStream) -> io::Result<server::TlsStream<TcpStream>> {
        TlsAcceptor::from(self.config.current()).accept(stream).await
    }
}

fn client_config([ca]: &[Vec<u8>; 1]) -> Result<ClientConfig, String> {
    let mut roots = RootCertStore::empty();
    for certificate in certificates(ca, "--tls-ca")? {
        roots.add(certificate).map_err(|error| format!("--tls-ca holds a certificate that is no use: {error}"))?;
    }
    let builder = ClientConfig::builder_with_provider(default_provider().into()).with_safe_default_protocol_versions();
    let mut config = builder.map_err(|error| error.to_string())?.with_root_certificates(roots).with_no_client_auth();
    config.alpn_protocols = vec![b"h2".into()];
    Ok(config)
}

fn server_config([chain, key]: &[Vec<u8>; 2]) -> Result<ServerConfig, String> {
    let chain = certificates(chain, "--tls-cert")?;
    let key = PrivateKeyDer::from_pem_slice(key).map_err(|_| "--tls-key holds no unencrypted private key in PEM")?;
    let mut config = ServerConfig::builder_with_provider(default_provider().into())
        .with_safe_default_protocol_versions()
        .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key))
        .map_err(|error| format!("--tls-key does not go with --tls-cert: {error}"))?;
    config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
    Ok(config)
}

fn certificates(pem: &[u8], flag: &str) -> Result<Vec<CertificateDer<'static>>, String> {
    let found = CertificateDer::pem_slice_iter(pem).collect::<Result<Vec<_>, _>>().unwrap_or_default();
    if found.is_empty() {
        return Err(format!("{flag} holds no certificate. It must be PEM, starting with -----BEGIN CERTIFICATE-----"));
    }
    Ok(found)
}

/// A configuration that follows its `N` files.
struct Reloading<T, const N: usize> {
    paths: [PathBuf; N],
    build: fn(&[Vec<u8>; N]) -> Result<T, String>,
    state: Mutex<Loaded<T, N>>,
}

struct Loaded<T, const N: usize> {
    /// What the files held at the last look, usable or not.
    seen: Result<[Vec<u8>; N], String>,
    config: Arc<T>,
}

impl<T, const N: usize> Reloading<T, N> {
    fn new(paths: [PathBuf; N], build: fn(&[Vec<u8>; N]) -> Result<T, String>) -> Result<Self, StartError> {
        let files = read(&paths).map_err(StartError)?;
        let config = Arc::new(build(&files).map_err(StartError)?);
        Ok(Self { paths, build, state: Mutex::new(Loaded { seen: Ok(files), config }) })
    }

    /// The last good one stays in use while the files are no good, as when only one of a pair has been replaced.
    fn current(&self) -> Arc<T> {
        let mut state = self.state.lock();
        let files = read(&self.paths);
        if files != state.seen {
            match files.as_ref().map_err(String::clone).and_then(self.build) {
                Ok(config) => {
                    tracing::info!(files = ?self.paths, "loaded new TLS files");
                    state.config = Arc::new(config);
                }
                Err(error) => tracing::warn!(error, "keeping the earlier TLS files"),
            }
            state.seen = files;
        }
        Arc::clone(&state.config)
    }
}

fn read<const N: usize>(paths: &[PathBuf; N]) -> Result<[Vec<u8>; N], String> {
    let mut files = std::array::from_fn(|_| Vec::new());
    for (file, path) in files.iter_mut().zip(paths) {
        let bytes = std::fs::read(path).map_err(|error| format!("cannot read {}: {error}", path.display()))?;
        // What is not text is left for the PEM parser to judge.
        *file = cogwheel_resources::decode_text(&bytes).map_or(bytes, String::into_bytes);
    }
    Ok(files)
}

/// Only the paths: one of the files is a private key.
impl<T, const N: usize> fmt::Debug for Reloading<T, N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.paths.fmt(f)
    }
}
