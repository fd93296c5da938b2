"""Limits that are given as a share, such as `max_missing` and `max_failed_share`."""


def exceeds(count: int, total: int, share: float) -> bool:
    """29 of 100 do not exceed 29%, though 0.29 × 100 is a hair under 29."""
    return count > share * total * (1 + 1e-12)
