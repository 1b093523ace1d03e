config: ../own-rules-only.yaml
defaults: { every: 5m }

tests:
  - name: too little history never fires, and says how much is missing
    with: &cost { detectors: { mad/x: { metric: cost_per_completed_task } } }
    history: [{ cost: 1, repeat: 20 }]
    input: [100]
    expect: none
    series: { detector: mad/x, state: insufficient_data, samples: 20, missing: 4 }

  - name: an open incident is not learned
    with: *cost
    history: [&healthy { cost: [0.9, 1, 1.1], for: 3h }]
    input: [{ cost: 5, for: 12h }]
    expect: { event: opened }
    series: { detector: mad/x, state: firing, expected: 1 }

  - name: a lasting change is accepted, with an event, and becomes the baseline
    with: { detectors: { mad/x: { metric: cost_per_completed_task, accept_after: 4h } } }
    history: [*healthy]
    input: [{ cost: 5, for: 6h }, 25, { cost: 5, for: 20m }]
    expect:
      - { event: opened, expected: 1 }
      - { event: resolved, reason: accepted, within: 4h15m }
      - { event: opened, expected: 5 }
      - { event: resolved }

  - name: a season compares an hour with the same hour
    with: { detectors: { mad/x: { metric: cost_per_completed_task, season: hour_of_day, min_history: 12 } } }
    history: [{ cost: 9, for: 1h }, { cost: 1, for: 23h }]
    cases:
      - { input: [{ cost: 9, for: 1h }], expect: none }
      - { input: [{ cost: 9, for: 65m }], expect: { expected: 1 } }

  - name: a thin window gets a wider band
    with: *cost
    history: [{ cost: 0.8, every: 15s, for: 1h }, { cost: 1, every: 15s, for: 1h }]
    cases:
      - { input: [5], expect: none }
      - { input: [{ cost: 5, every: 15s, for: 5m }], expect: { detector: mad/x } }

  - name: min_change keeps small money quiet
    with: { detectors: { mad/x: { metric: cost_per_completed_task, min_change: 10 } } }
    history: [*healthy]
    cases:
      - { input: [10], expect: none }
      - { input: [12], expect: { detector: mad/x } }

  - name: a busy series that falls silent is a drop
    with: { detectors: { mad/x: { metric: task_rate, direction: drop } } }
    history: [{ every: 30s, for: 3h }]
    input: [{ agent: other, every: 1m, for: 15m }]
    expect: { scope: { agent: agent }, direction: drop, observed: 0, expected: 2 }

  - name: the end of the input is no silence
    with: { detectors: { mad/x: { metric: task_rate, direction: drop } } }
    input: [{ every: 30s, for: 3h1m }]
    expect: none

  - name: customers and environments have baselines of their own
    with: { detectors: { mad/x: { metric: task_cost, by: [agent, customer] } } }
    history:
      - { customer: acme, cost: 1, repeat: 30 }
      - { customer: globex, cost: 20, repeat: 30 }
    cases:
      - { input: [{ customer: globex, cost: 20 }], expect: none }
      - { input: [{ customer: acme, cost: 20, environment: staging }], expect: none }
      - { input: [{ customer: acme, cost: 20 }], expect: { scope: { customer: acme }, expected: 1 } }

  - name: past max_series new values share a baseline, which stops nobody
    with:
      detectors:
        mad/x: { metric: task_cost, by: [customer], max_series: 1, for: 2 tasks in a row, action: kill }
    history:
      - { customer: acme, cost: 1 }
      - { customer: globex, cost: 1, repeat: 15 }
      - { customer: initech, cost: 1, repeat: 15 }
    input: [{ customer: hooli, cost: 20, repeat: 2 }]
    expect: { scope: { customer: (other) }, action: none }

  - name: where takes lists, globs and exclusions
    with:
      detectors:
        threshold/x:
          { metric: task_cost, above: 1, where: { agent: [inv-*, '!inv-test'] }, labels: { team: a } }
    input: [{ agent: inv-test, cost: 2 }, { agent: search, cost: 2 }, { agent: inv-eu, cost: 2 }]
    expect: { scope: { agent: inv-eu }, labels: { team: a } }

  - name: a rise in spend names the model that it sits in
    with: { detectors: { mad/x: { metric: spend } } }
    history: [*healthy]
    input: [{ cost: 1, every: 1m }, { cost: 9, model: gpt-5-pro, every: 4m }]
    expect: { cause: gpt-5-pro, summary: rose from $1.00 to $10.00 in 5 min }

  - name: an unpriced task has no cost, which is not $0
    with: { detectors: { threshold/floor: { metric: task_cost, grain: ended_task, below: 0.1 } } }
    cases:
      - { input: [{ cost: 0 }], expect: { direction: drop } }
      - { input: [{ model: our-llama }], expect: none }
