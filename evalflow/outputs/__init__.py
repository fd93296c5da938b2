"""The places where a result goes: files, the history and notices. `output.py` says what they have in common."""
