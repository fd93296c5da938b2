# Multiclass: a penguin's species, from its size alone and from its bill too.
datasets:
  penguins: data/penguins.csv
evaluations:
  species:
    task: multiclass
    target: species
    models:
      champion: {probabilities: "size_{class}"}
      candidate: {probabilities: "bill_{class}"}
    baseline: champion
    slices: [sex, year]
    gates:
      - {metric: accuracy, min: 0.95, mode: strict}
      - {metric: recall(class=*), min: 0.90}
      - {metric: log_loss, max_degradation: 0, slices: all, mode: lenient}
