//! Upstreams, clients and disks that misbehave.
