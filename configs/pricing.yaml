# Pricing: the medical costs of 5,912 insured people, against two prices for a year of cover.
datasets:
  members: data/members.parquet
evaluations:
  tariff:
    task: regression
    target: costs
    exposure: years  # costs are totals over these years, and prices are for one
    models: {champion: by_age_and_sex, candidate: by_health}
    baseline: champion
    metrics: [tweedie_deviance(power=1.5), gini, observed_over_expected, mean_target, mean_prediction]
    slices: [coinsurance, {column: age, bins: [18, 45]}]
    gates:
      - {metric: gini, min_improvement: 0, mode: strict}
      - {metric: tweedie_deviance(power=1.5), max_degradation: 0, mode: strict}
      - {metric: observed_over_expected, min: 0.9, max: 1.1, slices: all, mode: lenient}
