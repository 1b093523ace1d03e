# A z-score for the cost of each model call, after the anomaly check of Pech.

processors:
  genai:
    dimensions:
      plugin: [plugin]
      sub_plugin: [sub_plugin]
      skill: [skill]
      agent_tier: [agent_tier]

detectors:
  default: { enabled: false }

  zscore/call_cost:
    metric: call_cost
    by: [plugin, sub_plugin, skill, agent_tier, model]
    missing: skip # a call that lacks one of them is counted as an orphan
    history: 30
    min_history: 30
    deviations: 3
    min_spread: 0.05
    direction: both
    max_series: 10000
