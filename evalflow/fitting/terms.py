"""Features as a config writes them: a column's name, or names joined by `:`. Nothing is evaluated."""


def split_feature(feature: str) -> list[str]:
    return [column.strip() for column in feature.split(":")] if ":" in feature else [feature]


def columns_of(features: list[str]) -> list[str]:
    return list(dict.fromkeys(column for feature in features for column in split_feature(feature)))
