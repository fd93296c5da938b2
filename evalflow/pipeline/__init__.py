"""One evaluation, from its config to its record. `stages.py` lists the stages, each of which has a module."""
