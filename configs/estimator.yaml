# Any scikit-learn-style estimator, in repeated, stratified cross-validation.
datasets:
  penguins: data/penguins.csv
evaluations:
  species:
    task: multiclass
    target: species
    cross_validation: {folds: 5, repeats: 3}
    models:
      tree:
        estimator: sklearn.tree.DecisionTreeClassifier
        params: {max_depth: 2}
        features: &features [bill_length_mm, bill_depth_mm, flipper_length_mm, sex]
      discriminant:
        estimator: sklearn.discriminant_analysis.LinearDiscriminantAnalysis
        features: *features
    baseline: tree
    gates:
      - {metric: accuracy, max_degradation: 0, mode: strict}
      - {metric: accuracy, min: 0.9, slices: [cv.fold]}
