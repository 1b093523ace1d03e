config: ../orchestrator.yaml
defaults: { agent: coder }

tests:
  - name: a run's budget warns past 60% and bars new tasks past 90%
    cases:
      - { input: [{ run: r, cost: 120 }], expect: none }
      - {
          input: [{ run: r, cost: 121 }],
          expect: { detector: burn_rate/run, severity: warning, action: none },
        }
      - {
          input: [{ run: r, cost: 180 }],
          expect: { detector: burn_rate/run, severity: warning, action: none },
        }
      - input: [{ run: r, cost: 181 }]
        expect: { detector: burn_rate/run, severity: critical, action: stop_spawning, scope: { run: r } }

  - name: with no run there is no budget
    input: [500]
    expect: none

  - name: exactly 90% of a budget is not past it
    with: { budgets: { run: { limit_usd: 0.30 } } }
    input: [{ run: r, cost: 0.27 }]
    expect: { severity: warning }

  - name: an escalation does not wait for the cooldown
    input:
      - { run: r, cost: 121, every: 30s }
      - { run: r, cost: 60 }
    expect:
      - { event: opened, severity: warning, within: 2s }
      - { event: updated, severity: critical, within: 32s }

  - name: four earlier tasks are no baseline
    history: [0.25, 0.5, 0.5, 0.75]
    input: [100]
    expect: none

  - name: a task warns past 3 times the median and is killed past 6 times
    history: [0.25, 0.5, 0.5, 0.75, 1]
    cases:
      - input: [1.5]
        expect: none
        series: { detector: percentile/per_task_ceiling, state: normal, baseline: { median: 0.5, p95: 1 } }
      - { input: [1.75], expect: { detector: percentile/per_task_ceiling, severity: warning, action: none } }
      - { input: [3], expect: { severity: warning, action: none } }
      - { input: [3.25], expect: { severity: critical, action: kill, observed: 3.25, expected: 0.5 } }

  - name: a task is judged while it runs
    history: [0.25, 0.5, 0.5, 0.75, 1]
    input: [{ id: runaway, outcome: running, cost: 5, calls: 10, duration: 10m }]
    expect:
      - { event: opened, severity: warning, summary: still running, scope: { task_id: runaway }, within: 5m }
      - { event: updated, severity: critical, action: kill, within: 8m }

  - name: the median of an even count is the mean of the middle two
    history: [0.25, 0.25, 0.5, 1, 1, 2]
    cases:
      - { input: [2.25], expect: none }
      - { input: [2.5], expect: { severity: warning, expected: 0.75 } }

  - name: a task is not in its own baseline
    history: [1, 1, 1, 4, 4]
    input: [4]
    expect: { severity: warning, expected: 1 }

  - name: a median of zero is silent
    history: [0, 0, 0, 1, 1]
    input: [100]
    expect: none

  - name: exactly 3 times the median is not past it
    history: [{ cost: 0.35, repeat: 5 }]
    input: [1.05]
    expect: none

  - name: each tier has a history of its own
    history:
      - { tier: medium, cost: 0.5, repeat: 5 }
      - { tier: large, cost: 50, repeat: 46 }
    cases:
      - { input: [{ tier: medium, cost: 100 }], expect: { severity: critical } }
      - { input: [{ tier: anything, cost: 100 }], expect: { severity: critical } }
      - { input: [{ tier: complex, cost: 100 }], expect: none }

  - name: only the last 50 tasks of a tier count
    history:
      - { cost: 10, repeat: 60 }
      - { cost: 1, repeat: 26 }
    input: [4]
    expect: { severity: warning, expected: 1 }

  - name: the token ratio is judged from 5,000 tokens
    cases:
      - { input: [{ input_tokens: 800, output_tokens: 4199 }], expect: none }
      - input: [{ input_tokens: 800, output_tokens: 4200 }]
        expect: { detector: threshold/token_ratio, severity: critical, action: kill }

  - name: the token ratio must be more than 5
    cases:
      - { input: [{ input_tokens: 1000, output_tokens: 5000 }], expect: none }
      - { input: [{ input_tokens: 1000, output_tokens: 5001 }], expect: { severity: critical } }
      - { input: [{ input_tokens: 0, output_tokens: 5000 }], expect: { severity: critical, observed: 5000 } }

  - name: the usual token ratio can be read
    history: [{ output_tokens: 100, repeat: 4 }, { output_tokens: 300 }]
    input: [{ output_tokens: 200 }]
    expect: none
    series: { detector: threshold/token_ratio, observed: 0.2, baseline: { median: 0.1, p95: 0.3 } }

  - name: retries may cost twice the first attempt
    history: [{ id: first, cost: 1 }]
    cases:
      - { input: [{ retry_of: first, cost: [1, 1] }], expect: none }
      - input: [{ retry_of: first, cost: [1, 1] }, { id: third, retry_of: first, cost: 1 }]
        expect:
          detector: threshold/retry_spiral
          severity: critical
          action: stop_spawning
          scope: { task_id: third }

  - name: retries are held against the first attempt, not the first retry
    cases:
      - { input: [{ id: first, cost: 8 }, { retry_of: first, cost: [0.25, 0.5] }], expect: none }
      - input: [{ id: first, cost: 0.25 }, { retry_of: first, cost: 8 }]
        expect: { detector: threshold/retry_spiral, severity: critical, observed: 32 }

  - name: a first attempt that cost nothing is silent
    input: [{ id: first, cost: 0 }, { retry_of: first, cost: 8 }]
    expect: none

  - name: a heavy model on a small task is logged once
    cases:
      - input: [{ tier: trivial, model: claude-opus-4-1, calls: 3, duration: 5m }]
        expect: { detector: threshold/model_mismatch, severity: info, action: none, summary: claude-opus-4-1 }
      - { input: [{ tier: small, model: gpt-4o }], expect: none }
      - { input: [{ tier: medium, model: claude-opus-4-1 }], expect: none }

  - name: a model is heavy by its price
    cases:
      - { input: [{ tier: small, model: gpt-5-pro }], expect: { severity: info } }
      - { input: [{ tier: small, model: o3-mini }], expect: none }
