"""`estimated.` metrics: what a metric is expected to be once the labels come. Only runs that ask import this."""
