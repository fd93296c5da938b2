"""The columns of the table that has one row for each query. A model's own go by `model_column`."""

TOP = 10  # the first page of results, on which unjudged and tied items are looked for

# Of the judgements
RELEVANT = "role:relevant"  # how many items are
IRRELEVANT = "role:irrelevant"  # how many were judged, and found not to be
IDEAL = "role:ideal"  # the hits of a perfect model

# Of each model
HITS = "hits"  # the relevant items that it retrieved, best first
RETRIEVED = "retrieved"  # how many items it did
UNJUDGED = "unjudged"  # the share of its first TOP that have no judgement

# These serve only while reading.
IS_LISTED = "query:is listed"  # the evaluation's own dataset has a row of it
IS_KEPT = "query:is kept"  # and one that passes the filter
FAULT = "query:fault"
IS_WHOLE = "is whole"  # a model's values are whole numbers, in the query's whole portion
COUNTS_UP = "counts up"  # they are 0, 1, 2 ... or 1, 2, 3 ..., in some order
LOWEST = "lowest"
HAS_TIES = "has ties"
