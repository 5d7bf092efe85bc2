//! What a process gets when it asks for a UDP socket: a line to the keeper's name server.
//!
//! A real one could send anywhere with `sendmsg`, whose address no filter can see. This one has
//! only one other end, and the broker supplies the addresses that a resolver expects to see on it.

use std::net::{Ipv4Addr, SocketAddr};
use std::os::fd::OwnedFd;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{OFlags, fcntl_getfl};
use rustix::io::Errno;
use rustix::net::sockopt::{Timeout, socket_timeout};
use rustix::net::{AddressFamily, RecvFlags, SocketFlags, SocketType, recv, socketpair};

use super::call::{AddressOut, Buffer, SocketCall};
use super::caller::Caller;
use super::sockets::{read_address, write_address};
use super::{Broker, DONE, Reply, Result};
use crate::gateway::{Gateway, NAME_SERVER};
use crate::os::linux::syscall::errno;

const MAX_ANSWER_BYTES: usize = 4096;
/// How long a blocking read waits. The thread that waits for it must end, even if the caller has.
const PATIENCE: Duration = Duration::from_secs(30);

pub struct Datagrams {
    own: SocketAddr,
    /// The server that the caller takes itself to be asking.
    peer: Mutex<SocketAddr>,
}

impl Datagrams {
    pub fn new(
        gateway: &Arc<Gateway>,
        flags: SocketFlags,
        family: i32,
        child: Option<String>,
    ) -> Result<(OwnedFd, Arc<Self>)> {
        // This kind of socket keeps messages apart, and ignores any address that one is sent to.
        let (callers_end, keepers_end) =
            socketpair(AddressFamily::UNIX, SocketType::SEQPACKET, flags, None)?;
        gateway.answer_lookups(keepers_end, child).map_err(errno)?;
        let own = match family {
            libc::AF_INET => SocketAddr::from((Ipv4Addr::LOCALHOST, 0)),
            _ => SocketAddr::from((Ipv4Addr::LOCALHOST.to_ipv6_mapped(), 0)),
        };
        Ok((
            callers_end,
            Arc::new(Self {
                own,
                peer: Mutex::new(NAME_SERVER),
            }),
        ))
    }

    fn aim(&self, caller: &Caller, address: Buffer) -> Result<()> {
        let address = SocketAddr::try_from(read_address(caller, address)?)?;
        if address.port() != NAME_SERVER.port() {
            return Err(Errno::ACCESS);
        }
        *self.peer.lock().unwrap() = address;
        Ok(())
    }

    fn receive(
        &self,
        caller: &Caller,
        socket: &OwnedFd,
        data: Buffer,
        flags: RecvFlags,
        from: AddressOut,
    ) -> Result<Reply> {
        let mut answer = vec![0; data.length.min(MAX_ANSWER_BYTES)];
        let (count, _) = recv(socket, &mut answer[..], flags | RecvFlags::DONTWAIT)?;
        caller.write(data.address, &answer[..count])?;
        write_address(caller, from, *self.peer.lock().unwrap())?;
        Ok(Reply::Value(count as i64))
    }
}

impl Broker {
    pub(super) fn use_datagrams(
        &self,
        caller: &Caller,
        socket: Arc<OwnedFd>,
        datagrams: Arc<Datagrams>,
        call: SocketCall,
    ) -> Result<Reply> {
        let explain = |_: &Errno| {
            self.reporter
                .notice("it may not use UDP, except to look up a granted name".to_owned())
        };
        let (data, flags, from) = match call {
            // glibc connects to other ports just to learn its routes, so that is not reported.
            SocketCall::Connect(address) => return datagrams.aim(caller, address).map(|()| DONE),
            SocketCall::SendTo(address) => {
                return datagrams
                    .aim(caller, address)
                    .inspect_err(explain)
                    .map(|()| Reply::Continue);
            }
            // Some resolvers choose their own port. Nothing will arrive on it.
            SocketCall::Bind(_) => return Ok(DONE),
            SocketCall::Listen { .. } => return Err(Errno::OPNOTSUPP),
            SocketCall::OwnAddress(out) => {
                return write_address(caller, out, datagrams.own).map(|()| DONE);
            }
            SocketCall::PeerAddress(out) => {
                return write_address(caller, out, *datagrams.peer.lock().unwrap()).map(|()| DONE);
            }
            SocketCall::ReceiveFrom { data, flags, from } => (data, flags, from),
            SocketCall::ReceiveMessage { header, flags } => {
                // A `msghdr` is an address, its length, the buffers and their count, and then the
                // control data, its length and flags.
                let [address, _, buffers] = caller.words(header)?;
                let [start, length] = caller.words(buffers)?;
                caller.write(header + 40, &[0; 12])?;
                let data = Buffer {
                    address: start,
                    length: length as usize,
                };
                (
                    data,
                    flags,
                    AddressOut {
                        address,
                        length: header + 8,
                    },
                )
            }
        };
        let (caller, flags) = (*caller, RecvFlags::from_bits_truncate(flags));
        let may_wait = !flags.contains(RecvFlags::DONTWAIT)
            && !fcntl_getfl(&socket)?.contains(OFlags::NONBLOCK);
        match datagrams.receive(&caller, &socket, data, flags, from) {
            Err(Errno::AGAIN) if may_wait => Ok(Reply::Later(Box::new(move || {
                let own = socket_timeout(&socket, Timeout::Recv)?.unwrap_or(PATIENCE);
                let patience = Timespec::try_from(own.min(PATIENCE)).ok();
                poll(
                    &mut [PollFd::new(&socket, PollFlags::IN)],
                    patience.as_ref(),
                )?;
                datagrams.receive(&caller, &socket, data, flags, from)
            }))),
            reply => reply,
        }
    }
}
