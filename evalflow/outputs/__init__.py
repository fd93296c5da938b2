"""Where a result goes: files, the history, notices and exports. `output.py` says what they have in common."""
