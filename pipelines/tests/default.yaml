config: ../default.yaml
defaults: { agent: invoice-agent, customer: acme, calls: 3, tools: { fetch_pdf: { runs: 2 } } }

tests:
  - name: a retry storm is one anomaly that names its tool, and then resolves
    history:
      - &healthy { cost: [0.1, 0.14, 0.2, 0.12, 0.16, 0.09, 0.25], for: 2h }
    input:
      - { cost: 1.9, calls: 30, tools: { fetch_pdf: { runs: 29, errors: 27 } }, for: 10m }
      - { <<: *healthy, for: 1h }
    expect:
      - { event: opened, scope: { agent: invoice-agent }, factor: calls, cause: fetch_pdf, within: 5m }
      - { event: resolved, reason: recovered }

  - name: four times the traffic at the same cost is no anomaly
    history: [*healthy]
    input: [{ <<: *healthy, every: 2.5s, for: 30m }]
    expect: none

  - name: too little history never fires
    history: [{ <<: *healthy, for: 5m }]
    input: [{ cost: 1.9, calls: 30, for: 5m }]
    expect: none
