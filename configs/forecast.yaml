# Forecasts: the flights scheduled at three airports each day, predicted by yesterday and by a week ago.
datasets:
  days:
    path: data/cancellations.csv
    columns:
      yesterday: LAG(scheduled, 1) OVER (PARTITION BY origin ORDER BY date)
      last_week: LAG(scheduled, 7) OVER (PARTITION BY origin ORDER BY date)
evaluations:
  schedule:
    task: forecast
    target: scheduled
    time: date
    series: origin
    max_missing: {prediction: 2%}  # the first week has no week before it
    models: {champion: yesterday, candidate: last_week}
    baseline: champion
    gates:
      - {metric: mase, max: 1, mode: strict}
      - {metric: mae, min_improvement: 20%, mode: strict}
      - {metric: zero_mean_p, min: 0.05, slices: [origin]}
      - {metric: ljung_box_p(lags=10), min: 0.05, slices: [origin], severity: warn}  # holidays leave a pattern
