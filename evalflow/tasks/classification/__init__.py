"""What the binary, the multiclass and the multilabel task share."""
