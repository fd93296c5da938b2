"""Path analysis over observed variables, from their covariance matrix."""
