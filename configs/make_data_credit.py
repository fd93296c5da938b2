"""Makes the file of credit.yaml: Lending Club's loans, with two models of whether they go bad.

python configs/make_data_credit.py
"""

import polars as pl
from make_data import DATA, public
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

BUREAU = ["inq_last_6mths", "inq_last_12m", "inq_fi", "open_il_12m", "all_util", "delinq_2yrs", "log_income"]
PRICING = ["int_rate", "months"]
REGIONS = {  # of the US Census Bureau; the other states are the South
    "Northeast": "CT ME MA NH RI VT NJ NY PA",
    "Midwest": "IL IN MI OH WI IA KS MN MO NE ND SD",
    "West": "AZ CO ID MT NV NM UT WY AK CA HI OR WA",
}


def main() -> None:
    region_of = {state: region for region, states in REGIONS.items() for state in states.split()}
    loans = public("modeldata", "lending_club").with_columns(
        bad=(pl.col("Class") == "bad").cast(pl.Int8),
        grade=pl.col("sub_grade").str.head(1),
        region=pl.col("addr_state").replace_strict(region_of, default="South"),
        months=pl.col("term").str.tail(2).cast(pl.Int8),
        log_income=pl.col("annual_inc").log1p(),
    )
    development, validation = train_test_split(loans, test_size=0.5, stratify=loans["bad"], random_state=0)
    loans = pl.concat(
        [development.with_columns(sample=pl.lit("development")), validation.with_columns(sample=pl.lit("validation"))]
    )

    def chance_of_bad(features: list[str]) -> pl.Series:
        model = make_pipeline(StandardScaler(), LogisticRegression()).fit(development[features], development["bad"])
        return pl.Series(model.predict_proba(loans[features])[:, 1])

    loans.select(
        "sample",
        "bad",
        "grade",
        "region",
        "months",
        amount="funded_amnt",
        income=pl.col("annual_inc").round(),
        verification="verification_status",
        employment="emp_length",
        p_repaid=(1 - chance_of_bad(BUREAU)).round(5),
        pd=chance_of_bad(BUREAU + PRICING).round(5),
    ).write_parquet(DATA / "loans.parquet")


if __name__ == "__main__":
    main()
