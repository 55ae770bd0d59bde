# promtool test rules dashboards/alerts.test.yml
rule_files: [alerts.yml]

tests:
  - name: Each alert fires on its fault, and none for a healthy group or replica.
    interval: 1m
    input_series:
      - {series: 'up{job="toolgate", instance="bad"}', values: 0x60}
      - {series: 'up{job="toolgate", instance="good"}', values: 1x60}
      - {series: 'toolgate_requests_total{model_group="bad", status="502"}', values: 0+10x60}
      - {series: 'toolgate_requests_total{model_group="good", status="502"}', values: 0+1x60}
      - {series: 'toolgate_requests_total{model_group="good", status="429"}', values: 0+100x60}
      - {series: 'toolgate_tool_compression_feedback_adjustments_total{model_group="bad", direction="down"}', values: 0x49 1x10}
      - {series: 'toolgate_tool_compression_feedback_adjustments_total{model_group="good", direction="up"}', values: 0x49 1x10}
      - {series: 'toolgate_tool_calls_total{model_group="bad", result="invalid"}', values: 0+10x60}
      - {series: 'toolgate_tool_calls_total{model_group="good", result="invalid"}', values: 0+1x60}
      - {series: 'toolgate_tool_calls_total{model_group="good", result="valid"}', values: 0+100x60}
      - {series: 'toolgate_retries_total{model_group="bad", reason="original_tools"}', values: 0+1x60}
      - {series: 'toolgate_retries_total{model_group="good", reason="original_tools"}', values: 0x54 1x5}
      - {series: 'toolgate_failed_open_total{component="state"}', values: 0+1x60}
      - {series: 'toolgate_failed_open_total{component="decider"}', values: 0x60}
      - {series: 'toolgate_hidden_round_tokens_total{model_group="bad"}', values: 0+900x60}
      - {series: 'toolgate_hidden_round_tokens_total{model_group="good"}', values: 0+100x60}
      - {series: 'toolgate_tool_compression_tokens_saved_total{model_group="bad"}', values: 0+500x60}
      - {series: 'toolgate_tool_compression_tokens_saved_total{model_group="good"}', values: 0+500x60}
      - {series: 'toolgate_bill_input_tokens_total{model_group="bad", side="actual"}', values: 0+120x60}
      - {series: 'toolgate_bill_input_tokens_total{model_group="bad", side="baseline"}', values: 0+100x60}
      - {series: 'toolgate_bill_input_tokens_total{model_group="good", side="actual"}', values: 0+70x54 3780+900x5}
      - {series: 'toolgate_bill_input_tokens_total{model_group="good", side="baseline"}', values: 0+100x60}
      - {series: 'toolgate_overhead_seconds_bucket{model_group="bad", le="0.8192"}', values: 0+1x60}
      - {series: 'toolgate_overhead_seconds_bucket{model_group="bad", le="+Inf"}', values: 0+10x60}
      - {series: 'toolgate_overhead_seconds_bucket{model_group="good", le="0.0008"}', values: 0+10x60}
      - {series: 'toolgate_overhead_seconds_bucket{model_group="good", le="+Inf"}', values: 0+10x60}
      - {series: 'toolgate_config_reloads_total{instance="bad", result="refused"}', values: 0x54 1x5}
      - {series: 'toolgate_config_reloads_total{instance="good", result="applied"}', values: 0x54 1x5}
    promql_expr_test:
      - expr: count by (alertname, model_group, instance, component) (ALERTS{alertstate="firing"})
        eval_time: 60m
        exp_samples:
          - {labels: '{alertname="ToolgateDown", instance="bad"}', value: 1}
          - {labels: '{alertname="ToolgateRequestsFailing", model_group="bad"}', value: 1}
          - {labels: '{alertname="ToolgateLevelLowered", model_group="bad"}', value: 1}
          - {labels: '{alertname="ToolgateBadToolCalls", model_group="bad"}', value: 1}
          - {labels: '{alertname="ToolgateToolsRefused", model_group="bad"}', value: 1}
          - {labels: '{alertname="ToolgateFailingOpen", component="state"}', value: 1}
          - {labels: '{alertname="ToolgateHiddenRoundsCostMore", model_group="bad"}', value: 1}
          - {labels: '{alertname="ToolgateBillHigher", model_group="bad"}', value: 1}
          - {labels: '{alertname="ToolgateSlow", model_group="bad"}', value: 1}
          - {labels: '{alertname="ToolgateConfigRefused", instance="bad"}', value: 1}
