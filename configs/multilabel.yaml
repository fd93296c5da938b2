# Multilabel: which species of rodent will be caught on a desert plot this month?
datasets:
  censuses: data/rodents.parquet
evaluations:
  species:
    task: multilabel
    target: caught                                          # a list of species in each row
    models:
      last_time: {label: caught_last_time}                  # those of the plot's last census
      logistic: {probabilities: "p_{class}", threshold: 0.4}
    baseline: last_time
    cluster: plot
    slices: [plot_type]
    gates:
      - {metric: f1_micro, min_improvement: 0, mode: strict}
      - {metric: hamming_loss, max_degradation: 0, slices: all, mode: lenient}
      - {metric: f1(class=*), max_degradation: 0.05, mode: lenient}
