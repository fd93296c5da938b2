# Where do two models of the minutes in the air do badly? No slice is declared: the search looks for them.
datasets:
  holdout: data/air_time.parquet
evaluations:
  air_time:
    task: regression
    target: air_time
    models: {champion: linear, candidate: boosted}
    baseline: champion
    cluster: date  # flights of one day share their winds
    metrics: [mae, bias]
    search: all
    examples: {rows: 5, show: [date, origin, distance]}
    gates:
      - {metric: mae, min_improvement: 5%, mode: strict}
      - {metric: mae, max_degradation: 25%, slices: found, mode: lenient}
