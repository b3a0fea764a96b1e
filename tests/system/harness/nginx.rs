//! nginx as people put it in front of an API: buffering, gzip for everything, and a read time-out.

use std::net::SocketAddr;

use super::net::Port;
use super::process::{Process, Unprivileged};

/// Just over the longest silence that Cogwheel allows itself on a stream.
pub(crate) const READ_TIMEOUT_SECONDS: u64 = 16;

pub(crate) struct Nginx {
    _process: Process,
    pub(crate) port: Port,
    _home: Unprivileged,
}

impl Nginx {
    pub(crate) async fn start(upstream: SocketAddr) -> Self {
        let (home, port) = (Unprivileged::new(), Port::reserve());
        let config = format!(
            "daemon off; master_process off; pid nginx.pid; error_log stderr info;
             events {{}}
             http {{
               access_log off;
               client_body_temp_path body; proxy_temp_path proxy;
               fastcgi_temp_path fastcgi; scgi_temp_path scgi; uwsgi_temp_path uwsgi;
               gzip on; gzip_types *; gzip_proxied any;
               server {{
                 listen {port};
                 location / {{
                   proxy_pass http://{upstream};
                   proxy_buffering on;
                   proxy_read_timeout {READ_TIMEOUT_SECONDS}s;
                 }}
               }}
             }}"
        );
        std::fs::write(home.path().join("nginx.conf"), config).unwrap();
        let mut command = home.command("nginx");
        command.arg("-p").arg(home.path()).args(["-c", "nginx.conf", "-e", "stderr"]);
        let mut process = Process::start("nginx", command);
        process.until(async || port.is_open().await).await;
        Self { _process: process, port, _home: home }
    }
}
