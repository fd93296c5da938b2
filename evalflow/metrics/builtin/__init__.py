"""The built-in metrics. The registry reads every module in this folder, as it reads a plugin."""
