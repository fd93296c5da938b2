# A live model, on the morning after 3 December 2013. Whether its flights were late is not known yet.
# To see an alarm, turn the miles into kilometres: evalflow run configs/monitoring.yaml --var unit=1.609
report: {title: "Late arrivals: the live model"}
vars: {unit: 1}

datasets:
  usual: {path: data/flights.parquet, filter: "date < '2013-12-01'"}
  today: {path: data/flights-2013-12-03.csv, columns: {distance: "distance * CAST({{ unit }} AS DOUBLE)"}}

evaluations:
  inputs:
    task: drift
    reference: usual
    columns: [origin, carrier, dest, hour, distance, dep_delay, p_candidate]
    time: date                          # today is judged against how much the 91 days before differ
    gates:
      - {metric: drift_p, min: 0.05}
      - {metric: missing_share(column=*), max: 0.01}
      - {metric: rows, min: 50}
      - metric: age_days
        max: 1
        waivers: [{reason: "The example's flights are from 2013. Try --run-date 2013-12-04.", until: 2099-12-31}]

  quality:
    task: binary
    reference: usual
    target: late                        # which only the reference has
    time: date
    models: {live: p_candidate}
    metrics: [estimated.roc_auc, estimated.accuracy, selection_rate, mean_prediction]
    gates:
      - {metric: estimated.roc_auc, min: 0.75}
      - {metric: mean_prediction, against: reference, max_degradation: 0.25}

schedule: {cron: "0 6 * * *", timezone: America/New_York, retry: {every_minutes: 15, for_minutes: 180}}
