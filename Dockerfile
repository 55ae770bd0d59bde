FROM rust:1.95-slim-bookworm AS build
RUN apt-get update && apt-get install --yes --no-install-recommends busybox-static
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/src/target \
    cargo build --release --locked --package toolgate \
    && install -D target/release/toolgate /out/bin/toolgate
RUN cp /bin/busybox /out/bin/ && mkdir /out/empty

# The C runtime and the CA roots, with no package manager. BusyBox adds the health check's HTTP client and a shell.
FROM gcr.io/distroless/cc-debian12
COPY --from=build /out/bin/ /usr/local/bin/
# A new volume takes its owner from the folder that it is mounted on.
COPY --from=build --chown=65534:65534 /out/empty /var/lib/toolgate
COPY --from=build --chown=65534:65534 /out/empty /run/toolgate
USER 65534:65534
WORKDIR /var/lib/toolgate
ENV TOOLGATE_SERVER__LISTEN=0.0.0.0:8700 TOOLGATE_CACHE_DIR=/var/lib/toolgate/cache \
    XDG_STATE_HOME=/var/lib/toolgate/state
VOLUME /var/lib/toolgate
EXPOSE 8700 8701
HEALTHCHECK --interval=10s --timeout=3s --start-period=10s \
    CMD ["busybox", "wget", "-q", "-Y", "off", "-O", "/dev/null", "http://127.0.0.1:8700/healthz"]
ENTRYPOINT ["toolgate"]
CMD ["serve"]
