# The common recipe: five-minute buckets, median + 5 MAD over 14 days, three in a row, and two caps.
# The built-in set finds more, and sooner: docs/detection.md compares them.

detectors:
  default: { enabled: false }

  mad/cost_per_task: &recipe
    metric: cost_per_completed_task
    by: [agent]
    window: 5m
    history: 14d
    deviations: 5
    for: 3 windows in a row
    # The plain MAD. The floor of 1% only keeps a constant series from firing on a rounding.
    scaled: false
    log: false
    widen: false
    noise: 0
    min_spread: 0.01

  mad/calls_per_task:
    <<: *recipe
    metric: calls_per_completed_task

  threshold/task_cost: { metric: task_cost, above: 10, severity: critical, action: kill }
  threshold/task_duration: { metric: task_duration, above: 15m, severity: critical, action: kill }

exporters:
  terminal: {}
  file/tasks: { path: tasks.jsonl, stream: tasks }
  slack:
    enabled: false
    webhook_url: ${env:SLACK_WEBHOOK_URL:-http://localhost/unset}
