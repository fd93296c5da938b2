# A backtest in Nixtla's layout: daily departures to six cities, forecast 14 days ahead once a week.
datasets:
  windows: data/departures.parquet
evaluations:
  departures:
    task: forecast
    target: y
    time: ds
    series: unique_id
    cutoff: cutoff  # gives the slice column `horizon`
    models:
      last_week:
        prediction: LastWeek
        quantiles: {0.025: LastWeek-lo-95, 0.1: LastWeek-lo-80, 0.9: LastWeek-hi-80, 0.975: LastWeek-hi-95}
      median_of_3:
        prediction: Median3
        quantiles: {0.025: Median3-lo-95, 0.1: Median3-lo-80, 0.9: Median3-hi-80, 0.975: Median3-hi-95}
    baseline: last_week
    metrics: [mae, mase(season=7), rmsse(season=7), crps, coverage(level=0.8), interval_score(level=0.8)]
    slices: [{column: horizon, bins: [8]}, unique_id]
    gates:
      - {metric: crps, max_degradation: 5%, mode: strict}
      - {metric: mase(season=7), max_degradation: 0, slices: all, mode: lenient}
      - {metric: coverage(level=0.8), min: 0.7, max: 0.95}
