"""Every run's result in one SQLite file: the runs that gates compare with, and the trends."""

from evalflow.history.store import History, RunFacts

__all__ = ["History", "RunFacts"]
