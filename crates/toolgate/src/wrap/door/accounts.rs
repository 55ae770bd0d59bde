//! Whose a loopback connection is, by Linux's tables of sockets. Other systems have none.

use std::net::SocketAddr;

const ROOT: &str = "0";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Account {
    Own,
    Other,
    Unknown,
}

/// The account of the program at `peer` that has connected to `ours`.
pub fn of(peer: SocketAddr, ours: SocketAddr) -> Account {
    let read = |path| std::fs::read_to_string(path).unwrap_or_default();
    // A program with an IPv6 socket, as Java's are, is in the second table.
    let tables = read("/proc/net/tcp") + &read("/proc/net/tcp6");
    in_tables(&tables, peer, ours)
}

fn in_tables(tables: &str, peer: SocketAddr, ours: SocketAddr) -> Account {
    let anyone = SocketAddr::from(([0; 4], 0));
    match (owner(tables, peer, ours), owner(tables, ours, anyone)) {
        // Root can read this process anyway, and is who `sudo` and most containers run a client as.
        (Some(theirs), Some(own)) if theirs == own || theirs == ROOT => Account::Own,
        (Some(_), Some(_)) => Account::Other,
        _ => Account::Unknown,
    }
}

fn owner(tables: &str, local: SocketAddr, remote: SocketAddr) -> Option<&str> {
    let (local, remote) = (written(local)?, written(remote)?);
    tables.lines().find_map(|line| {
        let columns = Vec::from_iter(line.split_whitespace());
        let [_, from, to, _, _, _, _, user, _, inode, ..] = columns[..] else {
            return None;
        };
        // A socket that its program has closed has no inode, and shows root as its owner.
        (from.ends_with(&local) && to.ends_with(&remote) && inode != "0").then_some(user)
    })
}

/// An address as the tables write it. In the IPv6 one, that is the end of the mapped address.
fn written(address: SocketAddr) -> Option<String> {
    let SocketAddr::V4(address) = address else {
        return None;
    };
    let ip = u32::from_ne_bytes(address.ip().octets());
    Some(format!("{ip:08X}:{:04X}", address.port()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_connection_belongs_to_the_owner_of_its_open_socket() {
        let [ours, peer] = [4000, 5000].map(|port| SocketAddr::from(([127, 0, 0, 1], port)));
        let (to, from) = (written(ours).unwrap(), written(peer).unwrap());
        let row = |from: &str, to: &str, user, inode| {
            format!("0: {from} {to} 01 0:0 0:0 0 {user} 0 {inode} 1\n")
        };
        let own = row(&to, "00000000:0000", 1000, 7) + &row(&to, &from, 1000, 8);
        let mapped = |address: &str| format!("0000000000000000FFFF0000{address}");
        for (theirs, account) in [
            (row(&from, &to, 1000, 9), Account::Own),
            (row(&from, &to, 0, 9), Account::Own),
            (row(&from, &to, 1001, 9), Account::Other),
            (row(&mapped(&from), &mapped(&to), 1001, 9), Account::Other),
            (row(&from, &to, 0, 0), Account::Unknown),
            (String::new(), Account::Unknown),
        ] {
            let tables = own.clone() + &theirs;
            assert_eq!(in_tables(&tables, peer, ours), account, "{theirs}");
        }
    }
}
