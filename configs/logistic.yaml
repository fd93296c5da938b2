# Logistic regression as a yardstick: does the candidate beat a model of two columns, fitted here?
datasets:
  holdout: data/flights.parquet
evaluations:
  late_arrival:
    task: binary
    target: late
    cluster: date  # flights of one day share its weather, so folds keep days whole and errors allow for it
    models:
      simple: {fit: logistic, features: [dep_delay, origin]}
      candidate: p_candidate
    baseline: simple
    gates:
      - {metric: roc_auc, min_improvement: 0, mode: strict}
      - {metric: fit.odds_ratio(term=dep_delay), min: 1, mode: strict, models: [simple]}
