# Path analysis: are male Adélie penguins heavier only because they are larger?
datasets:
  adelie:
    path: data/penguins.csv
    filter: species = 'Adelie'
    columns:
      male: CASE WHEN sex = 'male' THEN 1 ELSE 0 END
evaluations:
  mass:
    task: path
    models:
      through_size:
        paths: &paths
          flipper_length_mm: [male, year]
          bill_length_mm: [male]
          body_mass_g: [flipper_length_mm, bill_length_mm]
        covariances: [[flipper_length_mm, bill_length_mm]]
      also_direct:
        paths:
          <<: *paths
          body_mass_g: [flipper_length_mm, bill_length_mm, male]
        covariances: [[flipper_length_mm, bill_length_mm]]
    baseline: through_size
    gates:
      - {metric: fit.cfi, min: 0.95}
      - {metric: fit.srmr, max: 0.08}
      - {metric: fit.aic, min_improvement: 10}
      - {metric: "fit.indirect_effect(from=male, to=body_mass_g)", min: 0, mode: strict}
