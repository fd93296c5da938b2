# A series with no model: is the change in Newark's temperature from one day to the next white noise?
datasets:
  newark:
    path: data/cancellations.csv
    filter: origin = 'EWR'
    columns:
      warming: temperature - LAG(temperature, 1) OVER (PARTITION BY origin ORDER BY date)
evaluations:
  warming:
    task: series
    target: warming
    time: date
    max_missing: {target: 1%}  # the first day has no day before it
    gates:
      - {metric: zero_mean_p, min: 0.05}
      - {metric: constant_mean_p, min: 0.05}
      - {metric: constant_variance_p, min: 0.05, severity: warn}  # summer is steadier than winter
      - {metric: ljung_box_p(lags=10), min: 0.05, severity: warn}  # a warm spell ends within days
