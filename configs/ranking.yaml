# May a recommender that knows each aircraft's recent flights replace one that lists its airline's busiest routes?
# A query is an aircraft, and an item a destination. The judgements and the runs are TREC files.
datasets:
  aircraft: data/aircraft.csv
  flown: data/destinations.qrels
  popular: data/destinations-popular.run
  recent: data/destinations-recent.run
evaluations:
  next_destinations:
    task: ranking
    dataset: aircraft  # one row for each query, with the columns to slice by
    query: query
    id: item
    target: {column: relevance, dataset: flown}
    models:
      popular: {dataset: popular, score: score}
      recent: {dataset: recent, score: score}
    baseline: popular
    slices: [carrier, {column: past_flights, bins: [20, 100]}]
    gates:
      - {metric: ndcg(k=10), min_improvement: 0.02, mode: strict}
      - {metric: recall(k=10), max_degradation: 0.02, slices: all, mode: lenient, min_rows: 20}
