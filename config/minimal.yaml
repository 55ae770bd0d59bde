# yaml-language-server: $schema=toolgate.schema.json
#
# One upstream at the default level: tool definitions shrink, and no tool is hidden.
# Run it with: toolgate serve --config config/minimal.yaml

providers:
  local:
    base_url: http://127.0.0.1:8080/v1   # no key here, so the client's own is passed on

tool_compression:
  level: medium                          # off | low | medium | high | max
