config: ../guarded.yaml
defaults: { agent: support }

tests:
  - name: a hard task finishes
    input: [{ cost: 9.5, calls: 200, duration: 30m }]
    expect: none

  - name: each cap judges a task that still runs, in shadow
    cases:
      - input: [{ cost: 11, calls: 20, outcome: running }]
        expect: { detector: threshold/task_cost, severity: critical, action: kill, mode: shadow }
      - input: [{ cost: 1, calls: 20, duration: 70m, outcome: running }]
        expect: { detector: threshold/task_duration, action: kill }
      - input: [{ cost: 1, calls: 501, outcome: running }]
        expect: { detector: threshold/task_model_calls, action: kill }
      - input: [{ cost: 1, calls: 100, input_tokens: 21000000, outcome: running }]
        expect: { detector: threshold/task_tokens, action: kill }
      - input: [{ cost: 1, subagents: 6, depth: 6, outcome: running }]
        expect: { detector: threshold/depth, action: kill }
      - input: [{ cost: 1, subagents: 51, outcome: running }]
        expect: { detector: threshold/descendants, action: stop_spawning }

  - name: the breaker opens when five tasks in five minutes pass the ceiling
    cases:
      - { input: [{ cost: 2, repeat: 10, every: 10s }], expect: none }
      - input: [{ cost: 3, repeat: 5, every: 10s }]
        expect:
          - { detector: breaker/agents, action: stop_spawning, scope: { agent: support } }
          - { event: updated, action: none, summary: on trial }

  - name: a customer is barred when the month's budget is used up
    with: { budgets: { customers: { limit_usd: 5 } } }
    input: [{ customer: acme, cost: 5 }, { customer: globex, cost: 4 }]
    expect: { detector: burn_rate/customers, action: stop_spawning, scope: { customer: acme } }
