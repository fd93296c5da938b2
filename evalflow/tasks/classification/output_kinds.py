"""What a model's numbers can turn out to be, for two classes and for tags. `Encoding.outputs` holds these."""

LABELS = "labels"
PROBABILITIES = "probabilities"
LOG_ODDS = "log-odds"
SCORES = "scores"  # on a scale of the model's own

NATURAL_THRESHOLD = 0.5  # of a probability
