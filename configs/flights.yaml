# May the candidate replace the champion? Both give the chance that a flight from New York arrives late.
datasets:
  holdout: data/flights.parquet
evaluations:
  late_arrival:
    task: binary
    target: late
    models: {champion: p_champion, candidate: p_candidate}
    baseline: champion
    time: date  # flights of one day share their weather, so the intervals must not take them to be independent
    slices: [origin, carrier, {column: date, every: 1mo}]
    gates:
      # Strict: passes only if the whole confidence interval is on the allowed side.
      - {metric: roc_auc, min: 0.80, mode: strict}
      - {metric: roc_auc, max_degradation: 0.005, mode: strict}
      # Lenient: fails only if the data show that some slice got worse, allowing for the number of slices.
      - {metric: roc_auc, max_degradation: 0.01, slices: all, mode: lenient, min_rows: 100}
      - {metric: log_loss, max_degradation: 2%, severity: warn}
