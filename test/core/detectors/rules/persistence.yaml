config: ../own-rules-only.yaml

tests:
  - name: n tasks in a row
    with: { detectors: { threshold/x: { metric: task_cost, above: 1, for: 3 tasks in a row } } }
    cases:
      - { input: [2, 2, 1, 2, 2], expect: none, series: { detector: threshold/x, state: pending } }
      - input: [2, 2, 2]
        expect: { scope: { agent: agent }, summary: too high for 3 tasks in a row }

  - name: n calls in a row
    with:
      { detectors: { threshold/x: { metric: input_tokens_per_call, above: 5000, for: 4 calls in a row } } }
    cases:
      - { input: [{ input_tokens: 9000, calls: 3 }], expect: none }
      - { input: [{ input_tokens: 9000, calls: 4 }], expect: { detector: threshold/x } }

  - name: m of the last n
    with: { detectors: { threshold/x: { metric: task_cost, above: 1, for: 3 of the last 5 tasks } } }
    cases:
      - { input: [2, 1, 1, 2, 1, 2], expect: none }
      - { input: [2, 1, 2, 1, 2], expect: { summary: in 3 of the last 5 tasks } }

  - name: a duration
    with: { detectors: { threshold/x: { metric: cost_per_completed_task, window: 1m, above: 1, for: 10m } } }
    cases:
      - { input: [{ cost: 2, for: 9m }, { cost: 1, for: 1m }, { cost: 2, for: 9m }], expect: none }
      - { input: [{ cost: 2, for: 12m }], expect: { summary: for 10 min, within: 12m } }

  - name: a tier needs the whole run, too
    with:
      detectors:
        threshold/x:
          metric: task_cost
          above: 1
          for: 2 tasks in a row
          tiers: [{ above: 5, severity: critical, action: stop_spawning }]
    cases:
      - { input: [2, 9, 2], expect: { severity: warning, action: none } }
      - input: [2, 9, 9]
        expect: [{ severity: warning }, { event: updated, severity: critical, action: stop_spawning }]

  - name: a series that hovers about its limit is one anomaly
    with: { detectors: { threshold/x: { metric: cost_per_completed_task, window: 1m, above: 1 } } }
    history: [{ cost: 0.9, every: 1m, for: 10m }]
    input: [{ cost: [1.1, 0.9, 0.9], every: 1m, for: 2h }, { cost: 0.5, for: 10m }]
    expect: [{ event: opened }, { event: resolved, reason: recovered }]

  - name: a cooldown spaces the notices of one series, and never holds back a graver tier
    with:
      detectors:
        threshold/x: { metric: task_cost, above: 1, cooldown: 10m, tiers: [{ above: 5, severity: critical }] }
    input: [2, 2, 9, 9, { wait: 10m }, 3]
    expect: [{ observed: 2 }, { observed: 9, severity: critical }, { observed: 3 }]

  - name: a window with too few samples is not judged
    with: { detectors: { threshold/x: { metric: completion_rate, below: 0.5, min_samples: 5 } } }
    cases:
      - { input: [{ outcome: failed, repeat: 4 }], expect: none }
      - { input: [{ outcome: failed, repeat: 5 }], expect: { direction: drop, observed: 0 } }

  - name: a burn rate needs its long window and its short one
    with: { detectors: { burn_rate/x: { limit: 720, period: month } } } # $1 an hour
    cases:
      - { input: [{ cost: 1, every: 1m, for: 5m }], expect: none }
      - input: [{ cost: 1, every: 1m, for: 20m }, { cost: 0.001, every: 1m, for: 40m }]
        expect:
          - { event: opened, severity: critical, within: 16m, summary: the pace of $720.00 in 30 days }
          - { event: resolved, reason: recovered, within: 1h }
