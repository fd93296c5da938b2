# Poisson regression with an exposure: the rate at which flights are cancelled, by the day's weather.
datasets:
  days: data/cancellations.csv
evaluations:
  cancellations:
    task: count
    target: cancelled
    cluster: date  # the three airports share their weather; robust errors also allow for overdispersion
    models:
      constant_rate: {fit: poisson, features: [], exposure: scheduled}
      weather: {fit: poisson, features: [visibility, wind_speed, origin], exposure: scheduled}
    baseline: constant_rate
    gates:
      - {metric: poisson_deviance, min_improvement: 10%}
      - {metric: fit.rate_ratio(term=visibility), max: 1, mode: strict}
      - {metric: fit.dispersion, max: 2, severity: warn}
