# Regression: minutes in the air, by a straight line in distance and by boosted trees.
datasets:
  holdout: data/air_time.parquet
evaluations:
  air_time:
    task: regression
    target: air_time
    models: {champion: linear, candidate: boosted}
    baseline: champion
    metrics: [mae, rmse, r2, bias, mape]
    slices: [origin, {column: distance, bins: [500, 1000, 2000]}]
    gates:
      - {metric: mae, max: 10, mode: strict}
      - {metric: mae, min_improvement: 5%, mode: strict}
      - {metric: mae, max_degradation: 5%, slices: all, mode: lenient}
