# OLS: a penguin's mass, with gates on the fit and on its out-of-fold predictions.
datasets:
  penguins: data/penguins.csv
evaluations:
  mass:
    task: regression
    target: body_mass_g
    models:
      simple: {fit: ols, features: [flipper_length_mm]}
      full: {fit: ols, features: [flipper_length_mm, species, sex]}
    baseline: simple
    gates:
      - {metric: rmse, min_improvement: 10%, mode: strict}
      - {metric: rmse, max: 400, slices: [cv.fold]}
      - {metric: coverage, min: 0.90}
      - {metric: fit.coefficient(term=flipper_length_mm), min: 0, mode: strict}
      - {metric: fit.vif(term=*), max: 10}
