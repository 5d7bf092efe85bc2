//! Remembers which names lead to which addresses.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use crate::HostPattern;

/// A name that only a proxy resolves is given an address from here. RFC 2544 keeps the range for
/// benchmarks, so no host has one.
const STAND_INS: Ipv4Addr = Ipv4Addr::new(198, 18, 0, 1);

/// How many names are remembered, and how many addresses of each.
const MAX_NAMES: usize = 100_000;
const MAX_ADDRESSES: usize = 64;

#[derive(Default)]
pub struct AddressBook {
    /// The latest addresses come first. Earlier ones stay, since a program may have kept them.
    names: BTreeMap<String, Vec<IpAddr>>,
    stand_ins: u32,
    /// The names that only the proxy can resolve.
    unknown_here: BTreeSet<String>,
}

impl AddressBook {
    pub fn note(&mut self, name: &str, addresses: &[IpAddr]) {
        if self.names.len() < MAX_NAMES || self.names.contains_key(name) {
            let known = self.names.entry(name.to_owned()).or_default();
            known.retain(|address| !addresses.contains(address));
            known.splice(..0, addresses.iter().copied());
            known.truncate(MAX_ADDRESSES);
        }
    }

    pub fn stand_in(&mut self, name: &str) -> IpAddr {
        if let Some(&[address]) = self.names.get(name).map(Vec::as_slice) {
            return address;
        }
        let address = Ipv4Addr::from_bits(STAND_INS.to_bits() + self.stand_ins).into();
        self.stand_ins = (self.stand_ins + 1).min(MAX_NAMES as u32);
        self.note(name, &[address]);
        address
    }

    pub fn is_stand_in(&self, address: IpAddr) -> bool {
        matches!(address, IpAddr::V4(it) if it.to_bits().wrapping_sub(STAND_INS.to_bits()) < self.stand_ins)
    }

    pub fn is_unknown_here(&self, name: &str) -> bool {
        self.unknown_here.contains(name)
    }

    pub fn note_unknown_here(&mut self, name: &str) {
        if self.unknown_here.len() < MAX_NAMES {
            self.unknown_here.insert(name.to_owned());
        }
    }

    pub fn addresses_of(&self, name: &str) -> Vec<IpAddr> {
        self.names.get(name).cloned().unwrap_or_default()
    }

    /// The names that lead to an address, each with its port. A program reads `/etc/hosts` by itself.
    pub fn hosts_at(&self, address: SocketAddr) -> Vec<HostPattern> {
        let looked_up = self
            .names
            .iter()
            .filter(|(_, known)| known.contains(&address.ip()));
        let file = fs::read_to_string("/etc/hosts").unwrap_or_default();
        let listed = file.lines().flat_map(|line| {
            let mut words = line
                .split('#')
                .next()
                .unwrap_or_default()
                .split_whitespace();
            let is_there = words
                .next()
                .is_some_and(|it| it.parse() == Ok(address.ip()));
            words.filter(move |_| is_there)
        });
        let names = looked_up.map(|(name, _)| name.as_str()).chain(listed);
        names
            .filter_map(|name| HostPattern::at(name, address.port()))
            .collect()
    }
}
