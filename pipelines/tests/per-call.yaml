config: ../per-call.yaml
defaults:
  attributes: { plugin: review, sub_plugin: diff, skill: summarise, agent_tier: worker }

tests:
  - name: a call fires past 3 population σ, either way
    history:
      - &H { cost: [3, 5], repeat: 15 } # μ = 4, σ = 1
    cases:
      - input: [7]
        expect: none
        series: { detector: zscore/call_cost, state: normal, score: 3, baseline: { mean: 4, sigma: 1 } }
      - { input: [1], expect: none, series: { detector: zscore/call_cost, score: -3 } }
      - { input: [7.25], expect: { detector: zscore/call_cost, direction: spike, score: 3.25 } }
      - { input: [0.75], expect: { direction: drop, score: -3.25 } }
      - { input: [7.05], expect: { direction: spike, score: 3.05 } }

  - name: 29 earlier calls are too few
    history: [{ cost: [3, 5], repeat: 14 }, 3]
    input: [100]
    expect: none
    series: { detector: zscore/call_cost, state: insufficient_data, samples: 29, missing: 1 }

  - name: only the last 30 calls count
    history: [{ cost: 20, repeat: 30 }, *H]
    input: [7.25]
    expect: { direction: spike, score: 3.25 }

  - name: a constant history does not silence it
    history: [{ cost: 2, repeat: 30 }]
    input: [200]
    expect: { direction: spike }

  - name: σ is at least 5% of μ
    history: [{ cost: 2, repeat: 29 }, 2.03]
    input: [2.03]
    expect: none

  - name: the history outlives the turn of a month
    start: 2026-01-31T23:00:00Z
    history: [*H, { wait: 3d }]
    input: [7.25]
    expect: { score: 3.25 }

  - name: each key has a history of its own
    history: [*H]
    input:
      - { cost: 100, model: gpt-4o-mini }
      - { cost: 100, attributes: { skill: translate } }
    expect: none

  - name: an orphan is counted and skipped
    history: [*H]
    input: [{ cost: 100, attributes: { skill: null } }]
    expect: none
    dropped: { orphan: 1 }

  - name: a drop says whether the cache or the price did it
    history: [{ input_tokens: 20000, repeat: 30 }]
    cases:
      - input: [{ input_tokens: 20000, cache_read_tokens: 19000 }]
        expect: { direction: drop, summary: Caching began to work }
      - {
          input: [{ input_tokens: 20000, cost: 0.001 }],
          expect: { direction: drop, summary: check the price },
        }
      - { input: [{ input_tokens: 2000 }], expect: { direction: drop, summary: '2,000 input' } }

  - name: one call at $10,000 does not blind it
    history: [*H, 10000]
    input: [8]
    expect: { direction: spike }
