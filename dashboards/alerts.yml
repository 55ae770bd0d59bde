# Prometheus alert rules. With another `metrics.prefix`, replace `toolgate_`; the scrape job is named `toolgate`.
groups:
  - name: toolgate
    rules:
      - alert: ToolgateDown
        expr: up{job="toolgate"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped."
          description: The gateway is down, or Prometheus lacks its admin token.

      - alert: ToolgateRequestsFailing
        expr: >-
          sum by (model_group) (rate(toolgate_requests_total{status=~"5.."}[5m]))
          / sum by (model_group) (rate(toolgate_requests_total[5m])) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the requests of {{ $labels.model_group }} end in a 5xx."
          description: The gateway's request log gives the cause of each.

      - alert: ToolgateLevelLowered
        expr: >-
          sum by (model_group) (increase(toolgate_tool_compression_feedback_adjustments_total{direction="down"}[30m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Bad tool calls lowered the level of {{ $labels.model_group }}."
          description: If this recurs, configure a lower level for the group.

      - alert: ToolgateBadToolCalls
        expr: >-
          sum by (model_group) (rate(toolgate_tool_calls_total{result!="valid"}[10m]))
          / sum by (model_group) (rate(toolgate_tool_calls_total[10m])) > 0.1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the tool calls of {{ $labels.model_group }} are bad."
          description: Lowering the level has not helped, or the feedback loop is off.

      - alert: ToolgateToolsRefused
        expr: sum by (model_group) (rate(toolgate_retries_total{reason="original_tools"}[10m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The upstream of {{ $labels.model_group }} keeps refusing compressed tools."
          description: Check tool_compression.provider_overrides, such as supports_ref.

      - alert: ToolgateFailingOpen
        expr: sum by (component) (rate(toolgate_failed_open_total[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Requests are going on without the {{ $labels.component }} component."
          description: They succeed, but may carry more tools or miss the prompt cache.

      - alert: ToolgateHiddenRoundsCostMore
        expr: >-
          sum by (model_group) (increase(toolgate_hidden_round_tokens_total[1h]))
          > sum by (model_group) (increase(toolgate_tool_compression_tokens_saved_total[1h]))
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Hidden rounds of {{ $labels.model_group }} take more tokens than compression saves."
          description: Retrieval often misses the tool that is needed. Raise top_k, or use level medium.

      - alert: ToolgateBillHigher
        expr: >-
          sum by (model_group) (increase(toolgate_bill_input_tokens_total{side="actual"}[1h]))
          / (sum by (model_group) (increase(toolgate_bill_input_tokens_total{side="baseline"}[1h])) > 0) > 1.05
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.model_group }} costs {{ $value | humanizePercentage }} of what it would without the gateway."
          description: The dashboard's requests show hidden rounds and cache misses. Lower the level, or use shadow mode.

      - alert: ToolgateSlow
        expr: histogram_quantile(0.9, sum by (le, model_group) (rate(toolgate_overhead_seconds_bucket[10m]))) > 0.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "A tenth of the requests of {{ $labels.model_group }} wait over half a second in the gateway."
          description: The wait includes the decider, the embedder and the state store.

      - alert: ToolgateConfigRefused
        expr: sum by (instance) (increase(toolgate_config_reloads_total{result="refused"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} refused a new config."
          description: The old one keeps serving, but a restart may fail. The log names the key and line.
