# A validation report on real loans: may a new model of the probability of default replace the bureau score?
report:
  title: Validation of the loan model
  about:
    Purpose: Decline the riskiest fifth of applications, and estimate the chance that a loan goes bad.
    Limitations: Only loans that were granted have an outcome. Both samples come from one quarter.
datasets:
  development: {path: data/loans.parquet, filter: "sample = 'development'"}  # both models were fitted to these
  validation: {path: data/loans.parquet, filter: "sample = 'validation'"}
evaluations:
  loans:
    task: binary
    dataset: validation
    reference: development
    target: bad
    models:
      bureau: {score: p_repaid, higher: negative}  # a high score means a safe loan
      candidate: pd
    baseline: bureau
    threshold: {selection_rate: 0.2}  # each model gets the threshold that approves 80% of the development sample
    grade: grade  # the lender's own, from A to G
    metrics: [gini, ks, lift(top=0.1), capture_rate(top=0.2), brier, observed_over_expected, jeffreys_p, negative_rate, recall]
    slices: [region, {column: income, quantiles: 5}]
    search: [months, amount, verification, employment]  # for slices where a model is biased, weak or worse
    gates:
      # Discrimination
      - {metric: gini, min: 0.35, mode: strict}
      - {metric: gini, min_improvement: 0, mode: strict}
      # Out of sample: fails if the data show that the model ranks worse than where it was fitted.
      - {metric: gini, max_degradation: 0.05, against: reference, mode: lenient}
      # Calibration, overall and by grade. With seven grades, 0.005 each is under 5% in all.
      - {metric: observed_over_expected, min: 0.8, max: 1.25, mode: strict}
      - {metric: jeffreys_p, min: 0.005, slices: [grade]}
      # At one approval rate: more of the bad loans are declined, and the four-fifths rule holds.
      - {metric: recall, min_improvement: 0, mode: strict}
      - {metric: negative_rate, min_ratio: 0.8, slices: [region], mode: strict}
      # No slice that the search finds may be shown to have got worse.
      - {metric: brier, max_degradation: 2%, slices: found, mode: lenient}
