# Two small language models answer 120 questions, five times each. The file has a row for each sample and model.
report: {title: Answers about flights}
datasets:
  answers: data/answers.csv
evaluations:
  upgrade:
    task: scores
    scores: {correct: higher, latency_ms: lower}
    id: [question, sample]
    cluster: question           # samples of one question are alike
    long: model
    models: {"*": "{score}"}    # every model in the file, with the scores under their own names
    baseline: small
    slices: [kind]
    metrics: [mean(of=correct), "pass_at(of=correct, k=5)", mean(of=latency_ms), "quantile(of=latency_ms, q=0.95)"]
    gates:
      - {metric: mean(of=correct), min_improvement: 0.02, mode: strict}
      - {metric: mean(of=correct), max_degradation: 0.02, slices: all, mode: lenient}
      - {metric: "quantile(of=latency_ms, q=0.95)", max: 2000, mode: strict}
