from tests.helpers import evaluate_from_each_source  # noqa: F401 (a fixture)
