# yaml-language-server: $schema=toolgate.schema.json
#
# Small local models whose servers return no tool calls of their own. Clients still get ordinary calls.

providers:
  llama:                                 # the first provider serves every model in no group
    base_url: http://127.0.0.1:8080
    first_token_timeout: 20m             # a long prompt on a CPU
  ollama:
    base_url: http://127.0.0.1:11434

model_groups:                            # the first match wins; globs ignore letter case
  smollm:
    models: ["*smollm3*"]
    tool_format: xml_tools               # its template reads `xml_tools`, not `tools`
    sampling:                            # merged into each request; the client's values win
      chat_template_kwargs:
        enable_thinking: false
  text_only:
    models: ["gemma*", "phi*"]
    provider: ollama
    tool_format: prompt                  # tools go in the system message

tool_compression:
  model_group_overrides:
    text_only:                           # only what differs from the global settings
      canonical_rewriting:
        enabled: true                    # typed signatures in place of JSON Schema
        allowed_models: ["*"]
