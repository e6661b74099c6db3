# For `promtool test rules`: each example alert is quiet on "good" and fires on "bad".
rule_files: [../../docs/examples/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="weir",instance="good"}', values: 1x40}
      - {series: 'up{job="weir",instance="bad"}', values: 0x40}
      - {series: 'weir_forwarding{instance="good"}', values: 1x40}
      - {series: 'weir_forwarding{instance="bad"}', values: 0x40}
      - {series: 'weir_lcore_stalled{instance="good"}', values: 0x40}
      - {series: 'weir_lcore_stalled{instance="bad"}', values: 1x40}
      - {series: 'weir_port_up{instance="good"}', values: 1x40}
      - {series: 'weir_port_up{instance="bad"}', values: 0x40}
      - {series: 'weir_missed_packets_total{instance="good"}', values: 7x40}
      - {series: 'weir_missed_packets_total{instance="bad"}', values: 0+7x40}
      - {series: 'weir_received_packets_total{instance="good"}', values: 0+1000x40}
      - {series: 'weir_received_packets_total{instance="bad"}', values: 0+1000x40}
      - {series: 'weir_dropped_packets_total{instance="good",reason="shed"}', values: 0+900x40}
      - {series: 'weir_dropped_packets_total{instance="good",reason="codel"}', values: 0+10x40}
      - {series: 'weir_dropped_packets_total{instance="bad",reason="codel"}', values: 0+200x40}
      - {series: 'weir_dropped_packets_total{instance="bad",reason="tx_error"}', values: 0+1x40}
      - {series: 'weir_shed_ratio{instance="good"}', values: 0.5x10 0x30}
      - {series: 'weir_shed_ratio{instance="bad"}', values: 0.5x40}
      - {series: 'weir_stage_delay_seconds_bucket{instance="good",le="0.01"}', values: 0+9x40}
      - {series: 'weir_stage_delay_seconds_bucket{instance="good",le="+Inf"}', values: 0+9x40}
      - {series: 'weir_stage_delay_seconds_bucket{instance="bad",le="1"}', values: 0+9x40}
      - {series: 'weir_stage_delay_seconds_bucket{instance="bad",le="+Inf"}', values: 0+9x40}
      - {series: 'weir_worker_limit_ratio{instance="good"}', values: 0.8x40}
      - {series: 'weir_worker_limit_ratio{instance="bad"}', values: 0.8x40}
      - {series: 'weir_worker_load_ratio{instance="good"}', values: 0.7x40}
      - {series: 'weir_worker_load_ratio{instance="bad"}', values: 0.9x40}
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples: [{labels: '{instance="bad"}', value: 10}]
  - interval: 1m
    input_series:
      - {series: 'weir_bypass{instance="good"}', values: 0x40}
      - {series: 'weir_bypassed_packets_total{instance="good"}', values: 7x40}
      - {series: 'weir_bypass{instance="by hand"}', values: 1x40}
      - {series: 'weir_bypassed_packets_total{instance="by hand"}', values: 0+7x40}
      - {series: 'weir_bypass{instance="stalled once"}', values: 0x40}
      - {series: 'weir_bypassed_packets_total{instance="stalled once"}', values: 0x9 500x30}
      - {series: 'weir_stage_loose_end{instance="edited",stage="rx0"}', values: 1x15 stale}
      - {series: 'weir_stage_flooded{instance="good"}', values: 0x40}
      - {series: 'weir_stage_floods_total{instance="good"}', values: 3x40}
      - {series: 'weir_stage_flooded{instance="long flood"}', values: 1x20 0x20}
      - {series: 'weir_stage_floods_total{instance="short flood"}', values: 0x9 1x30}
    promql_expr_test:
      - expr: count by (instance, alertname) (ALERTS{alertstate="firing"})
        eval_time: 11m
        exp_samples:
          - {labels: '{instance="by hand",alertname="WeirBypass"}', value: 1}
          - {labels: '{instance="stalled once",alertname="WeirWasBypassed"}', value: 1}
          - {labels: '{instance="edited",alertname="WeirLooseEnd"}', value: 1}
          - {labels: '{instance="long flood",alertname="WeirFlood"}', value: 1}
          - {labels: '{instance="short flood",alertname="WeirFlood"}', value: 1}
      - expr: count by (instance, alertname) (ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples: [{labels: '{instance="by hand",alertname="WeirBypass"}', value: 1}]
