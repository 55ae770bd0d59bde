# The gateway, Prometheus and Grafana, published on loopback only. See docs/deployment.md.
#
#   UPSTREAM_URL=https://api.openai.com/v1 docker compose up
#   REDIS_URL=redis://valkey docker compose --profile valkey up
name: toolgate

services:
  toolgate:
    build: .
    # The admin listener needs a token. A random one is made once, and Prometheus reads it from the same volume.
    entrypoint:
      - busybox
      - sh
      - -ec
      - |
        file=/run/toolgate/admin-token
        [ -s $$file ] || (umask 077; busybox od -An -N24 -tx1 /dev/urandom | busybox tr -d ' \n' > $$file)
        ADMIN_TOKEN=$$(busybox cat $$file) exec toolgate serve
    environment:
      TOOLGATE_CONFIG: /var/lib/toolgate/toolgate.yaml
      TOOLGATE_PROVIDERS__UPSTREAM__BASE_URL: ${UPSTREAM_URL:-}
      TOOLGATE_STATE__REDIS_URL: ${REDIS_URL:-}
    ports: ["127.0.0.1:8700:8700", "127.0.0.1:8701:8701"]
    extra_hosts: ["host.docker.internal:host-gateway"]
    volumes:
      - gateway:/var/lib/toolgate   # the state file, the dashboard's overrides and the embedding model
      - ./config/docker.yaml:/var/lib/toolgate/toolgate.yaml:ro
      - admin-token:/run/toolgate
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    stop_grace_period: 130s   # longer than server.shutdown_timeout, so that streams can finish
    restart: unless-stopped

  prometheus:
    image: prom/prometheus:v3.5.0
    user: "65534:65534"   # the gateway's user, who alone may read the token
    depends_on:
      toolgate: {condition: service_healthy}
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./dashboards/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./dashboards/alerts.yml:/etc/prometheus/alerts.yml:ro
      - admin-token:/run/toolgate:ro
      - prometheus:/prometheus
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.1.0
    depends_on: [prometheus]
    # Anyone on this machine may look, and there is no account with a default password.
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_AUTH_BASIC_ENABLED: "false"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/toolgate.json
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./dashboards/provisioning/datasources:/etc/grafana/provisioning/datasources:ro
      - ./dashboards/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ./dashboards/toolgate.json:/etc/grafana/dashboards/toolgate.json:ro
    restart: unless-stopped

  valkey:
    image: valkey/valkey:8-alpine
    profiles: [valkey]
    command: [valkey-server, --maxmemory, 256mb, --maxmemory-policy, volatile-lru]
    volumes: ["valkey:/data"]
    healthcheck:
      test: [CMD, valkey-cli, ping]
      interval: 10s
    restart: unless-stopped

volumes:
  admin-token:
  gateway:
  prometheus:
  valkey:
