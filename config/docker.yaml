# yaml-language-server: $schema=toolgate.schema.json
#
# The gateway as docker-compose.yml runs it. UPSTREAM_URL and REDIS_URL are set there.

admin:
  listen: 0.0.0.0:8701                   # Prometheus scrapes it from another container
  token_env: ADMIN_TOKEN                 # made at the first start
  allowed_hosts: [toolgate]              # the name under which Prometheus reaches it

tool_compression:
  level: medium
