# Each metric's value, worked out on paper, at each kind of grain.
config: ../own-rules-only.yaml
defaults:
  cost: 0.4
  calls: 4
  input_tokens: 1000
  output_tokens: 250
  cache_read_tokens: 600
  reasoning_tokens: 50
  tools: { fetch: { runs: 4, errors: 2 } }
  subagents: 3
  depth: 2
  duration: 2m

tests:
  - name: of one task
    with:
      detectors:
        threshold/cost: &task { metric: task_cost, grain: ended_task, history: 5, above: 1e9 }
        threshold/duration: { <<: *task, metric: task_duration }
        threshold/calls: { <<: *task, metric: task_model_calls }
        threshold/tokens: { <<: *task, metric: task_tokens }
        threshold/depth: { <<: *task, metric: depth }
        threshold/descendants: { <<: *task, metric: descendants }
        threshold/errors: { <<: *task, metric: tool_errors_per_task }
        threshold/retries: { <<: *task, metric: tool_retries_per_task }
        threshold/velocity: { <<: *task, metric: token_velocity }
        threshold/ratio: { <<: *task, metric: output_input_ratio }
        threshold/heavy: { <<: *task, metric: heavy_model_calls, heavy: { models: gpt-4o } }
    input: [{}]
    expect: none
    series:
      - { detector: threshold/cost, observed: 0.4 }
      - { detector: threshold/duration, observed: 120 }
      - { detector: threshold/calls, observed: 4 }
      - { detector: threshold/tokens, observed: 5000 }
      - { detector: threshold/depth, observed: 2 }
      - { detector: threshold/descendants, observed: 3 }
      - { detector: threshold/errors, observed: 2 }
      - { detector: threshold/retries, observed: 2 }
      - { detector: threshold/velocity, observed: 2500 }
      - { detector: threshold/ratio, observed: 0.25 }
      - { detector: threshold/heavy, observed: 4 }

  - name: of one call
    with:
      detectors:
        threshold/cost: &call { metric: call_cost, grain: call, history: 5, above: 1e9 }
        threshold/input: { <<: *call, metric: input_tokens_per_call }
        threshold/output: { <<: *call, metric: output_tokens_per_call }
        threshold/reasoning: { <<: *call, metric: reasoning_tokens_per_call }
        threshold/cache: { <<: *call, metric: cache_share, above: 1 }
        threshold/price: { <<: *call, metric: price_per_mtok }
    input: [{}]
    expect: none
    series:
      - { detector: threshold/cost, observed: 0.1 }
      - { detector: threshold/input, observed: 1000 }
      - { detector: threshold/output, observed: 250 }
      - { detector: threshold/reasoning, observed: 50 }
      - { detector: threshold/cache, observed: 0.6 }
      - { detector: threshold/price, observed: 80 }

  - name: of a window, from sums and never from an average of ratios
    with:
      detectors:
        threshold/cost: &window { metric: cost_per_completed_task, window: 5m, every: 5m, above: 1e9 }
        threshold/calls: { <<: *window, metric: calls_per_completed_task }
        threshold/completion: { <<: *window, metric: completion_rate, above: 1 }
        threshold/mean: { <<: *window, metric: task_cost }
        threshold/call: { <<: *window, metric: call_cost }
        threshold/tool_errors: { <<: *window, metric: tool_error_rate, above: 1 }
        threshold/model_errors: { <<: *window, metric: model_error_rate, above: 1 }
        threshold/rate: { <<: *window, metric: task_rate }
        threshold/spend: { <<: *window, metric: spend }
        threshold/tokens: { <<: *window, metric: tokens }
        threshold/velocity: { <<: *window, metric: token_velocity }
        threshold/model_calls: { <<: *window, metric: model_calls }
    input:
      - { repeat: 2 }
      - { outcome: failed, cost: 3, calls: 8, tools: { fetch: { runs: 8 } } }
      - { outcome: interrupted, cost: 0.2 }
      - { wait: 5m }
    expect: none
    series:
      - { detector: threshold/cost, observed: 2 }
      - { detector: threshold/calls, observed: 10 }
      - { detector: threshold/completion, observed: 0.6667 }
      - { detector: threshold/mean, observed: 1 }
      - { detector: threshold/call, observed: 0.2 }
      - { detector: threshold/tool_errors, observed: 0.3 }
      - { detector: threshold/model_errors, observed: 0 }
      - { detector: threshold/rate, observed: 0.8 }
      - { detector: threshold/spend, observed: 4 }
      - { detector: threshold/tokens, observed: 25000 }
      - { detector: threshold/velocity, observed: 5000 }
      - { detector: threshold/model_calls, observed: 20 }

  - name: a quantile sees the tail
    with:
      detectors:
        threshold/p95: { metric: task_cost_p95, above: 0.5, every: 5m, min_samples: 100 }
        threshold/p99: { metric: task_cost_p99, above: 0.5, every: 5m, min_samples: 100 }
    input: [{ repeat: 97, every: 1s }, { cost: 5, repeat: 3, every: 1s }]
    expect: { detector: threshold/p99 }
    series: { detector: threshold/p95, state: normal }

  - name: spend with no completions is an anomaly
    with: { detectors: { threshold/cost: { metric: cost_per_completed_task, above: 1 } } }
    input: [{ outcome: failed, repeat: 3 }]
    expect:
      { observed: null, summary: 'No task on agent completed in 5 min, while 3 tasks ended and cost $1.20' }
