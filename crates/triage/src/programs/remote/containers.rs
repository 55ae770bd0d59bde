//! `docker`, `podman` and Compose.

use super::{
    Client, PLAIN, Read, anything, bare_names, dumps_settings, each, each_operand, is_made_of,
    is_on, no_operand,
};
use crate::arg::among;
use crate::programs::options::Parsed;
use crate::scan::Scan;

pub(super) const CLIENTS: &[Client] = &[
    Client {
        names: "docker podman",
        leading: "--context= --connection= -H@ --host@ --url@ --config@",
        common: "--format= --help",
        reads: ENGINE,
        secrets: "secret inspect, swarm join-token|unlock-key",
        // A history holds the build's arguments, and a volume's options may hold a password.
        dumps: "inspect|history, container|image|service|pod|volume|config|plugin inspect, \
            image history",
        ..PLAIN
    },
    Client {
        names: "docker-compose podman-compose",
        leading: "-f< --file< -p= --project-name= --profile= --ansi= -H@ --host@",
        common: "--help",
        reads: COMPOSE,
        check: compose_files,
        ..PLAIN
    },
];

const ENGINE: &[Read] = &[
    (
        "ps, container ls|list|ps",
        no_operand,
        "-alqs -fn= --all --filter= --last= --latest --no-trunc --quiet --size",
    ),
    (
        "images, image ls|list",
        anything,
        "-aq -f= --all --digests --filter= --no-trunc --quiet --tree",
    ),
    (
        "logs, container|service logs",
        bare_names,
        "-ft -n= --follow --since= --tail= --timestamps --until=",
    ),
    (
        "stats, container stats",
        bare_names,
        "-a --all --no-stream --no-trunc",
    ),
    ("top, container top", one_container, ""),
    ("port|diff, container port|diff", anything, ""),
    (
        "info|version, system info, context show, buildx ls|version",
        no_operand,
        "-f=",
    ),
    ("system df", no_operand, "-v --verbose"),
    (
        "events, system events",
        no_operand,
        "-f= --filter= --since= --until=",
    ),
    (
        "network|volume|context|service|node|stack|pod|machine ls|list, pod ps",
        no_operand,
        "-q -f= --filter= --no-trunc --quiet",
    ),
    (
        "service|stack|node ps, stack services",
        bare_names,
        "-q -f= --filter= --no-trunc --quiet",
    ),
    ("network inspect", bare_names, "-v -f= --verbose"),
    ("search", images, "-f= --filter= --limit= --no-trunc"),
    ("manifest inspect", images, "-v --verbose"),
];

const COMPOSE: &[Read] = &[
    (
        "ps|ls|images",
        bare_names,
        "-aq --all --filter= --format= --no-trunc --quiet --services --status=",
    ),
    (
        "logs",
        bare_names,
        "-ft -n= --follow --index= --no-color --no-log-prefix --since= --tail= --timestamps \
         --until=",
    ),
    ("top|port", bare_names, "--index= --protocol="),
    ("stats", bare_names, "-a --all --format= --no-stream"),
    ("version", no_operand, "--format= --short"),
    (
        "config|convert",
        compose_names,
        "-q --images --profiles --quiet --services --volumes -o! --output!",
    ),
];

/// Further words go to `ps`, which can print the environment.
fn one_container(scan: &mut Scan, parsed: &Parsed) {
    each(scan, parsed.operands.iter().skip(1), |_| false);
}

/// The first part of an image's name is its registry if it looks like a host.
fn images(scan: &mut Scan, parsed: &Parsed) {
    let public = "docker.io ghcr.io quay.io gcr.io registry.k8s.io mcr.microsoft.com \
        public.ecr.aws";
    each_operand(scan, parsed, |image| match image.split_once('/') {
        Some((first, _)) => {
            let is_user = is_made_of(first, "-_") && first == first.to_lowercase();
            among(public, first) || (is_user && first != "localhost")
        }
        None => true,
    });
}

/// Compose also fetches a file from an address such as `git@host:path`.
fn compose_files(scan: &mut Scan, parsed: &Parsed) {
    each(scan, parsed.values("-f --file"), |path| {
        is_made_of(path, "-_./") && !path.starts_with("github.com/")
    });
}

/// The whole config has the values of `.env` filled in.
fn compose_names(scan: &mut Scan, parsed: &Parsed) {
    if !is_on(
        parsed,
        "-q --images --profiles --quiet --services --volumes",
    ) {
        dumps_settings(scan, "compose config");
    }
}
