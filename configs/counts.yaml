# Counts: flights cancelled at an airport in a day, by two rules of thumb for their mean.
datasets:
  days:
    path: data/cancellations.csv
    columns:
      flat_rate: 0.025 * scheduled
      by_visibility: scheduled * CASE WHEN visibility < 8 THEN 0.07 ELSE 0.015 END
evaluations:
  cancellations:
    task: count
    target: cancelled
    cluster: date  # the three airports share their weather
    models: {champion: flat_rate, candidate: by_visibility}
    baseline: champion
    slices: [origin]
    gates:
      - {metric: poisson_deviance, min_improvement: 10%}
      - {metric: poisson_deviance, max_degradation: 0, slices: all, mode: lenient}
      - {metric: dispersion, max: 2, severity: warn}  # storms cancel flights in bunches
