# Five rules for an agent orchestrator, after the cost anomaly detector of Bernstein.
# Tasks give burnline.run.id, burnline.task.tier and, when they are a retry, burnline.task.retry_of.
# Actions are only reported until a rule has `mode: enforce`.

budgets:
  # Watched as burn_rate/run.
  run:
    by: [run]
    period: never
    limit_usd: 200
    levels:
      - { above_percent: 60, severity: warning }
      - { above_percent: 90, severity: critical, action: stop_spawning }

detectors:
  default: { enabled: false }

  percentile/per_task_ceiling:
    metric: task_cost
    grain: running_task
    by: [tier]
    classes: &tiers
      tier: { small: [trivial, small], large: [large, complex], medium: '*' }
    history: 50
    min_history: 5
    percentile: 50
    times: 3
    severity: warning
    tiers:
      - { times: 6, severity: critical, action: kill }

  threshold/token_ratio:
    metric: output_input_ratio
    by: [tier]
    classes: *tiers
    history: 50 # only so that each tier's median and p95 can be read
    at_least: { task_tokens: 5000 }
    above: 5
    severity: critical
    action: kill

  threshold/retry_spiral:
    metric: retry_cost_ratio
    above: 2
    severity: critical
    action: stop_spawning

  threshold/model_mismatch:
    metric: heavy_model_calls
    classes: *tiers
    where: { tier: small }
    heavy: { output_per_mtok: 22.5, models: ['*opus*', '*Opus*'] }
    above: 0
    severity: info
