# yaml-language-server: $schema=toolgate.schema.json
#
# Replicas that serve a team and hold the providers' keys. It needs CLIENT_KEYS, ADMIN_TOKEN, OPENAI_API_KEY and
# ANTHROPIC_API_KEY in the environment, and a proxy in front for TLS.

server:
  listen: 0.0.0.0:8700
  api_keys_env: CLIENT_KEYS              # separated by commas; required, since a provider's key is lent
  max_body_size: 32MB

admin:
  listen: 0.0.0.0:8701
  token_env: ADMIN_TOKEN                 # required off loopback
  allowed_hosts: [toolgate.example.com]

providers:
  openai:
    base_url: https://api.openai.com/v1
    api_key_env: OPENAI_API_KEY
  anthropic:
    base_url: https://api.anthropic.com/v1
    api_key_env: ANTHROPIC_API_KEY

model_groups:
  claude:
    models: ["claude-*"]
    provider: anthropic

tool_compression:
  level: high
  provider_overrides:
    anthropic:
      supports_tool_search: true         # hide tools through the provider's own deferral

state:
  redis_url: redis://127.0.0.1:6379      # replicas share conversations and counts

log:
  format: json
