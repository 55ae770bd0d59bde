# yaml-language-server: $schema=toolgate.schema.json
#
# An agent with hundreds of MCP tools. Each conversation is offered the tools that suit it, and the model can find
# the rest by itself.

providers:
  openai:
    base_url: https://api.openai.com/v1

tool_compression:
  level: high                            # leave the stage switches unset, and they follow the level

  semantic_retrieval:
    embedding_model: builtin-minilm      # downloaded once; `lexical` needs no download
    always_include: ["mcp__memory__*"]   # offered whatever the request says

  pruning:
    always_include: ["mcp__memory__*"]   # pruning has its own list

  namespace_grouping:
    namespace_mappings:                  # only for tools whose names show no namespace
      tickets: ["*_issue", "*_issues"]
      k8s_: kubernetes

  auto_tuning:
    model_tiers:                         # 1 is low, 2 medium, 3 max; the most specific glob wins
      "*-nano*": 2                       # hide no tool from the smallest models

  provider_overrides:
    openai:
      supports_ref: true
      supports_nullable: true
      max_tools: 128
      cache_write_price: 1               # where writing the cache costs nothing extra
