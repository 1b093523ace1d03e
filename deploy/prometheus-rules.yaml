# Alerts on burnline itself. They take its scrape job to be called "burnline".
groups:
  - name: burnline
    rules:
      - alert: BurnlineDown
        expr: up{job="burnline"} == 0 or absent(up{job="burnline"})
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: burnline does not answer, so a runaway agent may go unseen.

      - alert: BurnlineNotReady
        expr: burnline_ready == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: burnline takes no input. /readyz says why; a full disk is one cause.

      - alert: BurnlineHearsNothing
        expr: time() - max by (job) (burnline_last_input_timestamp_seconds) > 900
        labels: { severity: warning }
        annotations:
          summary: No span has reached burnline for 15 minutes.

      - alert: BurnlineLagging
        expr: burnline_stream_lag_seconds > 600
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: burnline judges spans more than 10 minutes late.

      - alert: BurnlineRefusingInput
        expr: sum by (job, receiver, reason) (rate(burnline_refused_requests_total[5m])) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: 'Receiver {{ $labels.receiver }} keeps refusing input: {{ $labels.reason }}.'

      - alert: BurnlineDroppingInput
        expr: >
          sum by (job, reason) (rate(burnline_dropped_total{reason!~"ignored.*"}[10m]))
          > on (job) group_left () 0.01 * sum by (job) (rate(burnline_accepted_spans_total[10m]))
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: 'More than 1% of the input is dropped: {{ $labels.reason }}.'

      - alert: BurnlineExporterStuck
        expr: >
          min_over_time(burnline_outbox_records[5m]) > 0
          unless ignoring (result) increase(burnline_exported_total{result="sent"}[5m]) > 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: 'Exporter {{ $labels.exporter }} has records that wait, and sends none.'

      - alert: BurnlineExporterRejected
        # A counter first shows with its first count, which increase() cannot see.
        expr: >
          increase(burnline_exported_total{result="rejected"}[15m]) > 0
          or (burnline_exported_total{result="rejected"} unless burnline_exported_total offset 15m)
        labels: { severity: warning }
        annotations:
          summary: 'The other side of exporter {{ $labels.exporter }} refused a record for good. See the log.'

      - alert: BurnlineCallsWithoutCost
        expr: >
          sum by (job) (rate(burnline_uncosted_calls_total[30m]))
          > 0.05 * sum by (job) (rate(burnline_calls_total{kind="model"}[30m]))
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: More than 5% of model calls have no price or no usage, so spend is understated.

      - alert: BurnlineRestarting
        expr: changes(process_start_time_seconds{job="burnline"}[30m]) > 3
        labels: { severity: warning }
        annotations:
          summary: burnline has restarted more than 3 times in 30 minutes.
