# An example for Prometheus's rule_files. It reads what weir why --metrics-file writes.
groups:
  - name: weir
    rules:
      - alert: SlowRequests
        expr: >
          sum by (instance, service, mechanism) (rate(weir_slow_seconds_total[10m]))
            / on (instance, service) group_left
          sum by (instance, service) (rate(weir_request_duration_seconds_sum[10m]))
            > 0.25
        for: 10m
        annotations:
          summary: >-
            {{ $labels.service }} on {{ $labels.instance }} loses
            {{ $value | humanizePercentage }} of its requests' time to {{ $labels.mechanism }}
