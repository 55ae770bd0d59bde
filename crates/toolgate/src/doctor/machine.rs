//! What a gateway needs besides its upstreams: its ports, and Redis.

use std::{
    io::ErrorKind,
    net::{Ipv4Addr, SocketAddr},
    time::{Duration, Instant},
};

use redis::{AsyncConnectionConfig, RedisError};
use toolgate_config::{Config, State};

use super::findings::{Findings, quote};
use crate::{
    listeners::{self, ADMIN, CLIENT, Listener},
    upstream::{Clients, install_crypto},
};

const PATIENCE: Duration = Duration::from_secs(3);

/// The gateway writes through scripts. This one leaves nothing behind.
const TRY_WRITING: &str = "redis.call('SET', KEYS[1], 1) return redis.call('DEL', KEYS[1])";

pub async fn check_ports(config: &Config, findings: &mut Findings) {
    let mut is_running = false;
    for (listener, address) in [(CLIENT, config.server.listen), (ADMIN, config.admin.listen)] {
        let Listener { key, flag } = listener;
        let remedy = format!("Give {flag} another address, or set {key}.");
        let Err(error) = listeners::bind(address) else {
            findings.good("Port", &format!("{address} is free for {key}."));
            continue;
        };
        if error.kind() != ErrorKind::AddrInUse {
            findings.problem(
                "Port",
                &format!("{address} cannot be opened: {error}."),
                &remedy,
            );
            continue;
        }
        is_running |= key == CLIENT.key && is_a_gateway(address).await;
        if is_running {
            let what = format!(
                "{address} is in use, and a gateway is running. A second one needs another port."
            );
            findings.warning("Port", &what, &remedy);
        } else {
            findings.problem(
                "Port",
                &format!("{address} is in use by another program."),
                &remedy,
            );
        }
    }
}

async fn is_a_gateway(mut address: SocketAddr) -> bool {
    if address.ip().is_unspecified() {
        address.set_ip(Ipv4Addr::LOCALHOST.into());
    }
    let answer = async {
        let request = Clients::default()
            .general()
            .ok()?
            .get(format!("http://{address}/readyz"));
        request
            .timeout(PATIENCE)
            .send()
            .await
            .ok()?
            .chunk()
            .await
            .ok()?
    };
    answer.await.is_some_and(|body| body == "ready\n")
}

pub async fn check_redis(state: &State, findings: &mut Findings) {
    let Some(url) = &state.redis_url else {
        return;
    };
    install_crypto();
    let client = match redis::Client::open(url.as_str()) {
        Ok(client) => client,
        Err(error) => {
            return findings.problem(
                "Redis",
                &format!("state.redis_url cannot be used: {error}."),
                "Correct it.",
            );
        }
    };
    let info = client.get_connection_info();
    findings.hide(info.redis_settings().password());
    let address = info.addr();
    match try_redis(&client, &state.key_prefix).await {
        Ok(took) if took > state.timeout => findings.warning(
            "Redis",
            &format!(
                "{address} took {} ms to answer, which is longer than state.timeout.",
                took.as_millis()
            ),
            "Raise state.timeout, or use a nearer server.",
        ),
        Ok(_) => findings.good("Redis", &format!("{address} answers, and takes writes.")),
        Err(error) => {
            let (what, remedy) = explain(&error);
            let what = format!(
                "{address} {what}: {}. Replicas would share nothing.",
                quote(&error.to_string())
            );
            findings.problem("Redis", &what, remedy);
        }
    }
}

/// How long a write takes.
async fn try_redis(client: &redis::Client, prefix: &str) -> Result<Duration, RedisError> {
    let settings = AsyncConnectionConfig::new()
        .set_connection_timeout(Some(PATIENCE))
        .set_response_timeout(Some(PATIENCE));
    let mut connection = client
        .get_multiplexed_async_connection_with_config(&settings)
        .await?;
    let (key, started) = (
        format!("{prefix}:doctor:{}", fastrand::u64(..)),
        Instant::now(),
    );
    redis::cmd("EVAL")
        .arg(TRY_WRITING)
        .arg(1)
        .arg(key)
        .exec_async(&mut connection)
        .await?;
    Ok(started.elapsed())
}

fn explain(error: &RedisError) -> (&'static str, &'static str) {
    let is_password = error.kind() == redis::ErrorKind::AuthenticationFailed
        || matches!(error.code(), Some("NOAUTH" | "WRONGPASS"));
    if is_password {
        (
            "wants another password",
            "Write it in state.redis_url, as in redis://:PASSWORD@host:6379.",
        )
    } else if error.code().is_some() {
        (
            "refuses a write",
            "Point state.redis_url at the primary, as a user who may run scripts on keys under state.key_prefix.",
        )
    } else {
        (
            "cannot be reached, or is not Redis",
            "Start it, or correct state.redis_url; use rediss:// for TLS. One gateway needs no Redis.",
        )
    }
}
