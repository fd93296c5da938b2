import itertools

import numpy as np
import polars as pl
import pytest

from evalflow.errors import ConfigError, DataError
from evalflow.tasks.path.estimate import fit_paths
from evalflow.tasks.path.moments import Moments
from evalflow.tasks.path.structure import Structure
from evalflow.tasks.path.tracing import tracer
from tests.fitting.support import BIRDS, FROM_R, assert_matches, evaluate, values
from tests.helpers import findings

BODY = BIRDS.select(
    flipper=pl.col("flipper_length_mm") / 10,
    mass=pl.col("body_mass_g") / 1000,
    depth="bill_depth_mm",
    male=(pl.col("sex") == "male").cast(int),
    gentoo=(pl.col("species") == "Gentoo").cast(int),
)
PATHS = {"flipper": ["male", "gentoo"], "depth": ["male", "gentoo"], "mass": ["flipper", "male"]}
MODELS = {
    "path": {"paths": PATHS},
    "correlated_residuals": {"paths": PATHS, "covariances": [["flipper", "depth"], ["depth", "mass"]]},
    "instrument": {"paths": PATHS, "covariances": [["flipper", "mass"]]},
}


def analyse(model=None, data=BODY, **keys):
    return evaluate(data, model, task="path", **keys)


@pytest.mark.parametrize("case", MODELS)
def test_matches_lavaan(case):
    expected = dict(FROM_R[case])
    rmsea = {"fit.rmsea": expected.pop("fit.rmsea")}
    # Here the rows show that the normal theory fails, so the default would leave it.
    errors = {"errors": "classical"} if case == "correlated_residuals" else {}
    evaluation = analyse(MODELS[case] | errors)
    assert_matches(evaluation, expected, 1e-6)
    assert_matches(evaluation, rmsea, 1e-4)  # lavaan finds the limits to about this


@pytest.mark.parametrize(("baseline", "sign"), [("instrument", 1), ("path", -1), (None, 1)])
def test_nested_models_get_a_likelihood_ratio_test(baseline, sign):
    models = {name: MODELS[name] for name in ("path", "instrument")}
    evaluation = analyse(models=models, **({"baseline": baseline} if baseline else {}))
    (test,) = [each for each in evaluation.comparisons if each.metric == "fit.chi2"]
    assert [sign * test.value, test.p_value] == pytest.approx(FROM_R["likelihood_ratio"], rel=1e-6, abs=0)


@pytest.mark.parametrize("other", [MODELS["correlated_residuals"], {"paths": {"mass": ["flipper"]}}])
def test_other_models_get_no_test(other):
    evaluation = analyse(models={"a": MODELS["instrument"], "b": other}, baseline="a")
    assert not [each for each in evaluation.comparisons if each.metric == "fit.chi2" and each.p_value is not None]
    assert "not_nested" in findings(evaluation)


def random_diagram(generator):
    names = [f"v{index}" for index in range(generator.integers(3, 9))]
    arrows = [pair for pair in itertools.combinations(names, 2) if generator.random() < 0.5] or [tuple(names[:2])]
    paths = {to: [source for source, end in arrows if end == to] for _, to in arrows}
    used = sorted({name for pair in arrows for name in pair})
    covariances = [pair for pair in itertools.combinations(used, 2) if pair not in arrows and generator.random() < 0.2]
    return Structure.of(paths, covariances)


@pytest.mark.parametrize("seed", range(60))
def test_traced_correlations_equal_the_implied_ones(seed):
    generator = np.random.default_rng(seed)
    structure = random_diagram(generator)
    size = len(structure.variables)
    data = generator.normal(size=(200, size)) @ (np.eye(size) + generator.normal(size=(size, size)) * 0.2)
    fit = fit_paths(structure, Moments.of(data), 0.95)
    spread = np.sqrt(np.diag(fit.implied))
    between, strongest = tracer(structure, fit, most=10_000), tracer(structure, fit, most=2)
    for one, other in itertools.permutations(range(size), 2):
        chains = between(one, other).strongest
        implied = fit.implied[one, other] / spread[one] / spread[other]
        assert sum(chain.product for chain in chains) == pytest.approx(implied, abs=1e-12)
        assert strongest(one, other)[1:] == pytest.approx((len(chains), implied), abs=1e-12)
        assert len({chain.steps for chain in chains}) == len(chains)
        for chain in chains:
            variables, arrows = chain.steps[::2], "".join(chain.steps[1::2])
            assert (variables[0], variables[-1]) == (structure.variables[one], structure.variables[other])
            assert len(set(variables)) == len(variables)
            assert arrows.lstrip("←").rstrip("→") in ("", "↔")


def test_the_report_lists_each_chain_and_draws_the_diagram():
    evaluation = analyse({"paths": {"flipper": ["male"], "mass": ["flipper", "male"]}})
    figures = {figure.title: figure for figure in evaluation.figures}
    chains = [row for row in figures["Wright's tracing rules"].rows if row[0] == "male, mass"]
    assert {row[1] for row in chains} == {"male → mass", "male → flipper → mass"}
    assert sum(row[2] for row in chains) == pytest.approx(np.corrcoef(BODY["male"], BODY["mass"])[0, 1])
    assert len(figures["Path diagram"].arrows) == 3
    assert "saturated" in findings(evaluation)
    assert "saturated" in values(evaluation)["fit.chi2_p"].undefined


def test_two_halves_equal_the_whole_even_far_from_zero():
    data = np.random.default_rng(0).normal(size=(100, 3))
    merged = Moments.of(data[:30] + 1e8) + Moments.of(data[30:] + 1e8)
    assert merged.covariance == pytest.approx(np.cov(data.T, ddof=0), abs=1e-7)


def test_many_batches_give_the_same_coefficients():
    expected = {id: value[0] for id, value in FROM_R["path"].items() if id.startswith("fit.coefficient")}
    assert_matches(analyse(MODELS["path"], pl.concat([BODY] * 300).sort("mass")), expected, 1e-6)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ({"paths": {"mass": ["depth"], "depth": ["flipper"], "flipper": ["mass"]}}, "cycle.*→"),
        ({"paths": {"mass": ["mass"]}}, "cycle"),
        ({"paths": {"mass": ["depth"]}, "covariances": [["depth", "mass"]]}, "not identified.*depth → mass"),
        # Enough degrees of freedom in all, and yet one part is not identified.
        ({"paths": PATHS, "covariances": [["flipper", "male"]]}, "not identified.*male → flipper"),
        ({"paths": PATHS, "covariances": [["flipper", "dept"]]}, "dept"),
    ],
)
def test_impossible_diagrams_are_refused(model, message):
    with pytest.raises(ConfigError, match=message):
        analyse(model)


@pytest.mark.parametrize("key", ["weight", "cluster"])
def test_what_cannot_be_honoured_is_refused(key):
    with pytest.raises(ConfigError, match=key):
        analyse(MODELS["path"], **{key: "depth"})


@pytest.mark.parametrize("bad", [None, float("nan"), float("inf")])
def test_a_missing_value_is_a_data_error(bad):
    data = BODY.with_columns(mass=pl.when(pl.int_range(pl.len()) == 7).then(pl.lit(bad, pl.Float64)).otherwise("mass"))
    with pytest.raises(DataError, match=r"'mass'.* 1 row"):
        analyse(MODELS["path"], data)


def test_collinear_variables_fail_the_gate():
    data = BODY.with_columns(gentoo=1 - pl.col("male"))
    evaluation = analyse(MODELS["path"], data, gates=[{"metric": "fit.rmsea", "max": 10}])
    assert evaluation.status == "failed"
    assert "collinearity" in evaluation.gates[0].message


def test_a_large_model_states_its_arrows_and_the_effects_that_the_config_names():
    chain = np.cumsum(np.random.default_rng(0).normal(size=(400, 40)), axis=1)
    data = pl.DataFrame(chain, schema=[f"v{index}" for index in range(40)])
    model = {"paths": {f"v{to}": [f"v{to - 1}"] for to in range(1, 40)}, "errors": "classical"}
    evaluation = analyse(model, data, gates=[{"metric": "fit.total_effect(from=v0, to=*)", "min": -100}])
    found = values(evaluation)
    # Along a chain the effect is the product of the slopes, which are independent.
    fits = [np.polyfit(chain[:, to - 1], chain[:, to], 1, cov=True) for to in range(1, 40)]
    slopes, variances = np.array([(each[0], covariance[0, 0] * 398 / 400) for each, covariance in fits]).T
    effect = found["fit.total_effect(from=v0, to=v39)"]
    assert effect.value == pytest.approx(slopes.prod())
    assert effect.high - effect.value == pytest.approx(1.959964 * slopes.prod() * np.sqrt(variances @ slopes**-2))
    assert len(evaluation.gates) == 39
    assert sum(id.startswith("fit.coefficient") for id in found) == 39
    assert sum("effect" in id or "implied" in id for id in found) == 39
    assert max(len(getattr(figure, "rows", [])) for figure in evaluation.figures) == 100


def test_variables_too_alike_for_robust_errors_fail_by_name():
    x, z, noise = np.random.default_rng(3).normal(size=(3, 900))
    data = pl.DataFrame({"x": x, "near": x + 1e-5 * z, "y": x + noise * np.exp(x)})
    coefficient = values(analyse({"paths": {"y": ["x", "near"]}}, data))["fit.coefficient(from=x, to=y)"]
    assert coefficient.low is not None or "collinearity" in coefficient.undefined
