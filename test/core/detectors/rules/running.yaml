# Most SDKs name the agent, the customer and the tier on the root span alone, and that comes last.
config: ../own-rules-only.yaml
defaults: { agent: coder, service: api, named_on: root }

tests:
  - name: a cap stops a task that has no root yet
    with: { detectors: { threshold/x: { metric: task_cost, above: 1, action: kill, mode: enforce } } }
    input: [{ cost: 10, calls: 10, duration: 10m, outcome: running }]
    expect: { action: kill, mode: enforce, summary: still running, within: 2m5s }

  - name: a cap that excludes an agent only reports a task that may yet be that agent's
    with:
      {
        detectors: { threshold/x: { metric: task_cost, above: 1, action: kill, where: { agent: '!batch' } } },
      }
    input: [{ cost: 10, calls: 10, duration: 10m, outcome: running }]
    expect: { action: none }

  - name: an unnamed task is held against its service, and only reported
    with:
      detectors:
        mad/x: { metric: task_cost, grain: running_task, by: [agent, customer], action: kill }
    history: [{ customer: acme, cost: 1, repeat: 30 }]
    input: [{ customer: acme, cost: 20, calls: 20, duration: 10m, outcome: running }]
    expect: { action: none, expected: 1, within: 2m }

  - name: a task that has not named its class is held against the class that allows the most
    with: &tiers
      detectors:
        percentile/x:
          metric: task_cost
          grain: running_task
          by: [tier]
          classes: { tier: { large: large, medium: '*' } }
          min_history: 5
          action: kill
    history: [{ tier: medium, cost: 1, repeat: 5 }, { tier: large, cost: 50, repeat: 5 }]
    cases:
      - { input: [{ tier: large, cost: 60, calls: 10, duration: 10m }], expect: none }
      - { input: [{ tier: medium, cost: 60, calls: 10, duration: 10m }], expect: { expected: 1 } }
      - input: [{ cost: 200, calls: 10, duration: 10m, outcome: running }]
        expect: { expected: 50, action: kill }

  - name: while one class has too little history, such a task is only reported
    with: *tiers
    history: [{ tier: medium, cost: 1, repeat: 5 }, { tier: large, cost: 50 }]
    input: [{ tier: large, cost: 60, calls: 10, duration: 10m }]
    expect: [{ event: opened, action: none }, { event: resolved, reason: recovered }]

  - name: a running task is never too cheap
    with: { detectors: { threshold/x: { metric: task_cost, below: 1 } } }
    input: [{ cost: 5, calls: 50, duration: 10m }]
    expect: none

  - name: a window by agent follows the spend to its agent
    with: { detectors: { threshold/x: { metric: spend, window: 1h, above: 5, where: { agent: coder } } } }
    input: [{ cost: 6, calls: 10, duration: 10m }]
    expect: { observed: 5.4, scope: { agent: coder } }
