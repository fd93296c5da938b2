# A multilevel model: each carrier has its own intercept, and its own slope for the delay at departure.
datasets:
  flights: data/flights.parquet
evaluations:
  arrival_delay:
    task: regression
    target: arr_delay
    models:
      intercepts: {fit: multilevel, features: [dep_delay, origin], group: carrier}
      slopes: {fit: multilevel, features: [dep_delay, origin], group: carrier, random_slopes: [dep_delay]}
    baseline: intercepts
    gates:
      - {metric: rmse, max_degradation: 1%, mode: strict}
      - {metric: fit.coefficient(term=dep_delay), min: 0.9, max: 1.1, mode: strict}
      - {metric: fit.icc, max: 0.2}
