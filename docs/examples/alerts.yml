# Prometheus alert rules for weir, scraped as the job "weir". Dropping packets is weir's work, so
# these look for loss that nobody chose and for overload that lasts. Fit the numbers to your link.
groups:
  - name: weir
    rules:
      - alert: WeirDown
        expr: up{job="weir"} == 0
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "weir does not answer, so traffic is cut or bypasses it"}
      - alert: WeirStopped
        expr: weir_forwarding == 0
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "weir is running but not forwarding"}
      - alert: WeirBypass
        expr: weir_bypass == 1
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "traffic goes round weir's rates and rules"}
      # A stall is often over before the next scrape, and then only the count shows it.
      - alert: WeirWasBypassed
        expr: increase(weir_bypassed_packets_total[15m]) > 0 unless weir_bypass == 1
        labels: {severity: warning}
        annotations: {summary: "{{ $value | humanize }} frames went round weir in 15 minutes"}
      - alert: WeirLooseEnd
        expr: weir_stage_loose_end == 1
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "no traffic passes {{ $labels.stage }}, which lacks an input or output"}
      - alert: WeirLcoreStalled
        expr: weir_lcore_stalled == 1
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "lcore {{ $labels.lcore }} does not answer"}
      - alert: WeirLinkDown
        expr: weir_port_up == 0
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "port {{ $labels.port }} has no link"}
      - alert: WeirMissingPackets
        expr: rate(weir_missed_packets_total[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "ports lose packets before weir can choose among them"}
      - alert: WeirUnchosenLoss
        expr: rate(weir_dropped_packets_total{reason=~"tx_error|protected_full|overtaken|orphaned"}[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "packets are dropped as {{ $labels.reason }}"}
      # A short flood is often over before the next scrape, and then only the count shows it.
      - alert: WeirFlood
        expr: weir_stage_flooded == 1 or increase(weir_stage_floods_total[5m]) > 0
        labels: {severity: warning}
        annotations: {summary: "a flood at {{ $labels.stage }}: see weirctl show floods"}
      - alert: WeirOverloaded
        expr: >
          sum without (reason)
            (rate(weir_dropped_packets_total{reason=~"relieved|budget|expired|codel|triaged"}[5m]))
          / rate(weir_received_packets_total[5m]) > 0.1
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "relievers drop {{ $value | humanizePercentage }} of the traffic"}
      - alert: WeirStillShedding
        expr: weir_shed_ratio > 0
        for: 30m
        labels: {severity: info}
        annotations: {summary: "{{ $labels.variable }} has been shedding for half an hour"}
      - alert: WeirHighDelay
        expr: histogram_quantile(0.99, rate(weir_stage_delay_seconds_bucket[5m])) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "p99 delay at {{ $labels.stage }} is {{ $value | humanizeDuration }}"}
      - alert: WeirWorkerOverLimit
        expr: weir_worker_load_ratio > weir_worker_limit_ratio
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.worker }} is over its {{ $labels.metric }} limit"}
