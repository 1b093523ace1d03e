config: ../minimal.yaml
defaults: { agent: invoice-agent, every: 5m } # one task in each bucket

tests:
  - name: cost fires past the median + 5 MAD, three buckets in a row
    history:
      - &healthy { cost: [0.9, 1, 1.1], for: 3h } # median 1, MAD 0.1
    cases:
      - { input: [1.5, 1.5, 1.5], expect: none }
      - { input: [1.51, 1.51, 1, 1.51, 1.51], expect: none }
      - input: [1.51, 1.51, 1.51]
        expect:
          detector: mad/cost_per_task
          severity: warning
          scope: { agent: invoice-agent }
          summary: Cost per completed task on invoice-agent rose from $1.00 to $1.51

  - name: calls per task fire by themselves, and resolve
    history: [*healthy]
    input:
      - { cost: 1, calls: 9, tools: { fetch_pdf: { runs: 8, errors: 7 } }, for: 20m }
      - { cost: 1, for: 20m }
    expect:
      - { event: opened, detector: mad/calls_per_task, cause: fetch_pdf, within: 16m }
      - { event: resolved, reason: recovered }

  - name: more traffic at the same cost is no anomaly
    history: [*healthy]
    input: [{ cost: [0.9, 1, 1.1], every: 15s, for: 1h }]
    expect: none

  - name: one task may cost $10
    cases:
      - { input: [10], expect: none }
      - input: [{ outcome: running, cost: 20, calls: 20, duration: 10m }]
        expect: { detector: threshold/task_cost, action: kill, mode: shadow, within: 6m }

  - name: one task may take 15 minutes
    cases:
      - { input: [{ duration: 15m, calls: 15 }], expect: none }
      - input: [{ outcome: running, duration: 30m, calls: 30 }]
        expect: { detector: threshold/task_duration, action: kill, within: 17m }
