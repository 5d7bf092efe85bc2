//! The keeper's side of the network: it holds a process to the hosts that it was granted.
//!
//! An address that is granted is connected to directly. A name is looked up here, and a connection
//! to one of its addresses is relayed, since other hosts may share the address. The relay also goes
//! through the user's proxy, and puts tied secrets into requests.

mod addresses;
mod answerable;
mod credentials;
mod dns;
mod http;
mod masking;
mod opening;
mod relay;
mod substitution;
mod upstream;

use std::net::{SocketAddr, TcpStream};
use std::os::fd::OwnedFd;
use std::sync::{Arc, Mutex, OnceLock};
use std::{io, thread};

use tokio::io::Interest;
use tokio::io::unix::AsyncFd;
use tokio::runtime::{Builder, Handle};

use self::addresses::AddressBook;
pub use self::credentials::Credentials;
pub use self::dns::{NAME_SERVER, RESOLV_CONF};
use self::upstream::Proxies;
use crate::host_pattern::is_private;
use crate::keeper::Reporter;
use crate::plan::Plan;
use crate::{Access, HostPattern, Permission, Policy, Verdict};

pub struct Gateway {
    plan: Arc<Plan>,
    credentials: Credentials,
    proxies: Proxies,
    reporter: Arc<Reporter>,
    book: Mutex<AddressBook>,
    /// Started at first use, which most plugins never make.
    runtime: OnceLock<io::Result<Handle>>,
    tls: OnceLock<Result<Arc<rustls::ClientConfig>, String>>,
}

pub enum Route {
    Direct,
    Relay(Destination),
}

/// Where a relayed connection leads.
pub struct Destination {
    address: SocketAddr,
    /// The granted hosts that are known to be there. There is at least one.
    hosts: Vec<HostPattern>,
    /// Whether the address itself is granted, and so every host at it.
    is_open: bool,
}

impl Gateway {
    pub fn new(plan: Arc<Plan>, credentials: Credentials, reporter: Arc<Reporter>) -> Self {
        Self {
            plan,
            proxies: Proxies::new(&credentials),
            credentials,
            reporter,
            book: Mutex::default(),
            runtime: OnceLock::new(),
            tls: OnceLock::new(),
        }
    }

    /// Judges a connection, and says how it is to be made if it is allowed.
    pub fn route(&self, address: SocketAddr) -> (Access, Route) {
        let address = SocketAddr::new(address.ip().to_canonical(), address.port());
        let (policy, literal) = (self.policy(), HostPattern::from(address));
        let is_granted = |host: &HostPattern| policy.grants.covers(&Permission::Net(host.clone()));
        let access =
            |host: &HostPattern, verdict| Access::new(Permission::Net(host.clone()), verdict);

        let names = self.book.lock().unwrap().hosts_at(address);
        let is_open = is_granted(&literal);
        if !is_open && is_private(address.ip()) && !policy.trusts_names {
            return (access(&literal, Verdict::Denied), Route::Direct);
        }
        let mut hosts = Vec::from_iter(names.iter().filter(|it| is_granted(it)).cloned());
        hosts.extend(is_open.then(|| literal.clone()));
        let Some(first) = hosts.first() else {
            return (
                access(names.first().unwrap_or(&literal), Verdict::Denied),
                Route::Direct,
            );
        };
        let is_special =
            |host| self.credentials.has_secret_for(host) || self.proxies.may_serve(host, address);
        // An audit should ask for the address that a private name needs.
        let access = access(
            if is_private(address.ip()) && is_open {
                &literal
            } else {
                first
            },
            Verdict::Granted,
        );
        match (is_open || policy.trusts_names) && !hosts.iter().any(is_special) {
            true => (access, Route::Direct),
            false => (
                access,
                Route::Relay(Destination {
                    address,
                    hosts,
                    is_open,
                }),
            ),
        }
    }

    /// Carries a connection to its destination. `guard` is dropped when it ends.
    pub fn relay(
        self: &Arc<Self>,
        client: TcpStream,
        destination: Destination,
        guard: impl Send + 'static,
    ) -> io::Result<()> {
        client.set_nonblocking(true)?;
        let this = self.clone();
        self.runtime()?.spawn(async move {
            if let Ok(client) = tokio::net::TcpStream::from_std(client) {
                relay::run(this, client, destination).await;
            }
            drop(guard);
        });
        Ok(())
    }

    /// Answers the DNS queries that arrive on a socket, for the child process of that name.
    pub fn answer_lookups(
        self: &Arc<Self>,
        socket: OwnedFd,
        child: Option<String>,
    ) -> io::Result<()> {
        self.runtime()?
            .spawn(dns::serve(self.clone(), socket, child));
        Ok(())
    }

    /// Calls `then` once a socket has finished connecting, or failed to.
    pub fn when_writable(
        &self,
        socket: Arc<OwnedFd>,
        then: impl FnOnce(&OwnedFd) + Send + 'static,
    ) {
        let waiting = async move {
            // SAFETY: what is registered owns the descriptor, and keeps it open.
            if let Ok(watched) =
                unsafe { AsyncFd::register_with_interest(socket.clone(), Interest::WRITABLE) }
            {
                let _ = watched.writable().await;
            }
            then(&socket);
        };
        let _ = self.runtime().map(|runtime| runtime.spawn(waiting));
    }

    fn policy(&self) -> &Policy {
        &self.plan.policy
    }

    fn runtime(&self) -> io::Result<&Handle> {
        let start = || {
            let runtime = Builder::new_current_thread()
                .enable_all()
                .max_blocking_threads(16)
                .build()?;
            let handle = runtime.handle().clone();
            thread::Builder::new().spawn(move || runtime.block_on(std::future::pending::<()>()))?;
            Ok(handle)
        };
        self.runtime
            .get_or_init(start)
            .as_ref()
            .map_err(|error| error.kind().into())
    }
}
