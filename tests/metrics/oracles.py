"""Each metric as another library computes it, or by its textbook definition. All take (target, output, weights)."""

from functools import partial

import numpy as np
import scoringrules
import statsmodels.api as sm
from scipy import special, stats
from sklearn import metrics as sk


def of(function, **options):
    return lambda y, p, w: function(y, p, sample_weight=w, **options)


def at(threshold, oracle):
    return lambda y, p, w: oracle(y, (p >= threshold).astype(int), w)


def unweighted(oracle):
    """For tests whose weighted form no other library gives."""
    return lambda y, p, w: oracle(y, p) if w is None else None


def cell(actual, predicted):
    return lambda y, h, w: sk.confusion_matrix(y, h, sample_weight=w)[actual, predicted]


def ks(y, p, w):
    false_positive_rate, recall, _ = sk.roc_curve(y, p, sample_weight=w)
    return (recall - false_positive_rate).max()


def recall_at_fpr(fpr, y, p, w):
    false_positive_rate, recall, _ = sk.roc_curve(y, p, sample_weight=w, drop_intermediate=False)
    return recall[false_positive_rate <= fpr].max()


def recall_at_precision(least, y, p, w):
    precision, recall, _ = sk.precision_recall_curve(y, p, sample_weight=w)
    return recall[precision >= least].max()


def ece(outcome, p, w, bins=10):
    w = np.ones(len(p)) if w is None else w
    bin_of = np.digitize(p, np.arange(1, bins) / bins, right=True)
    return sum(abs(np.sum((w * (outcome - p))[bin_of == each])) for each in range(bins)) / w.sum()


def recalibration(y, p, w, *, free_slope):
    log_odds, ones = special.logit(p), np.ones(len(y))
    design, offset = (np.c_[ones, log_odds], None) if free_slope else (ones, log_odds)
    return sm.GLM(y, design, sm.families.Binomial(), offset=offset, var_weights=w).fit(tol=1e-13).params


def hosmer_lemeshow(y, p, groups=10):
    """The statistic and the number of groups."""
    group = np.digitize(p, np.unique(np.quantile(p, np.arange(1, groups) / groups)), right=True)
    observed, expected = ([[each[group == g].sum() for g in np.unique(group)] for each in (x, 1 - x)] for x in (y, p))
    return stats.chisquare(np.ravel(observed), np.ravel(expected)).statistic, len(observed[0])


def spiegelhalter(y, p):
    return np.sum((y - p) * (1 - 2 * p)) / np.sqrt(np.sum((1 - 2 * p) ** 2 * p * (1 - p)))


def capture_rate(top, y, p, w):
    """The gains curve is straight through a group of tied scores."""
    false_positive_rate, recall, _ = sk.roc_curve(y, p, sample_weight=w)
    rate = np.average(y, weights=w)
    return np.interp(top, recall * rate + false_positive_rate * (1 - rate), recall)


def crps(y, p, w):
    return np.average(scoringrules.crps_quantile(y, np.c_[p - 1, p + 2], np.array([0.1, 0.9])), weights=w)


def lorenz_gini(y, p, w):
    """1 − twice the area under the Lorenz curve, which has one straight piece for each distinct prediction."""
    w = np.ones(len(y)) if w is None else w
    rank = np.unique(p, return_inverse=True)[1]
    x, curve = (np.append(0, np.cumsum(np.bincount(rank, each))) / each.sum() for each in (w, w * y))
    return 1 - 2 * sk.auc(x, curve)


def of_best(oracle):
    return lambda y, p, w: oracle(y, p.argmax(axis=1), w)


def top_k(k, y, p, w):
    """Every way to break ties is as likely, so a row's credit is the share of its tied ranks that make the cut."""
    first, last = (stats.rankdata(-p, method, axis=1)[np.arange(len(y)), y] for method in ("min", "max"))
    credit = [np.mean(np.arange(a, b + 1) <= k) for a, b in zip(first, last, strict=True)]
    return np.average(credit, weights=w)


_BALANCE = {
    "mean_target": lambda y, p, w: np.average(y, weights=w),
    "mean_prediction": lambda y, p, w: np.average(p, weights=w),
    "observed_over_expected": lambda y, p, w: np.average(y, weights=w) / np.average(p, weights=w),
}
REGRESSION = {
    **_BALANCE,
    "mse": of(sk.mean_squared_error),
    "rmse": of(sk.root_mean_squared_error),
    "mae": of(sk.mean_absolute_error),
    "r2": of(sk.r2_score),
    "adjusted_r2(features=3)": lambda y, p, w: 1 - (1 - of(sk.r2_score)(y, p, w)) * (len(y) - 1) / (len(y) - 4),
    "nrmse": lambda y, p, w: of(sk.root_mean_squared_error)(y, p, w) / np.average(y, weights=w),
    "rmsle": of(sk.root_mean_squared_log_error),
    "mape": of(sk.mean_absolute_percentage_error),
    "smape": lambda y, p, w: np.average(abs(p - y) / ((abs(y) + abs(p)) / 2), weights=w),
    "wape": lambda y, p, w: of(sk.mean_absolute_error)(y, p, w) / np.average(abs(y), weights=w),
    "bias": lambda y, p, w: np.average(p - y, weights=w),
    "coverage": lambda y, p, w: np.average((p - 1 <= y) & (y <= p + 2), weights=w),
    "median_absolute_error": of(sk.median_absolute_error),
    "max_error": lambda y, p, w: sk.max_error(y, p),
    "explained_variance": of(sk.explained_variance_score),
    "pinball(quantile=0.9)": lambda y, p, w: sk.mean_pinball_loss(y, p + 2, sample_weight=w, alpha=0.9),
    "interval_width": lambda y, p, w: 3,
    "interval_score": lambda y, p, w: np.average(scoringrules.interval_score(y, p - 1, p + 2, 0.2), weights=w),
    "crps": crps,
    "weighted_quantile_loss": lambda y, p, w: crps(y, p, w) / np.average(abs(y), weights=w),
    **{f"tweedie_deviance(power={each})": of(sk.mean_tweedie_deviance, power=each) for each in (-1, 0, 1, 1.5, 3)},
    "gamma_deviance": of(sk.mean_gamma_deviance),
    "gini": lambda y, p, w: lorenz_gini(y, p, w) / lorenz_gini(y, y, w),
    "jarque_bera": unweighted(lambda y, p: stats.jarque_bera(y - p).statistic),
    "jarque_bera_p": unweighted(lambda y, p: stats.jarque_bera(y - p).pvalue),
    "rows": lambda y, p, w: len(y),
}

_OF_LABELS = {
    "accuracy": of(sk.accuracy_score),
    "balanced_accuracy": of(sk.balanced_accuracy_score),
    "mcc": of(sk.matthews_corrcoef),
    "cohen_kappa": of(sk.cohen_kappa_score),
    "cohen_kappa(weights=linear)": of(sk.cohen_kappa_score, weights="linear"),
    "cohen_kappa(weights=quadratic)": of(sk.cohen_kappa_score, weights="quadratic"),
}
_OF_BINARY_LABELS = _OF_LABELS | {
    "precision": of(sk.precision_score),
    "recall": of(sk.recall_score),
    "specificity": of(sk.recall_score, pos_label=0),
    "npv": of(sk.precision_score, pos_label=0),
    "f1": of(sk.f1_score),
    "jaccard": of(sk.jaccard_score),
    "fbeta(beta=2)": of(sk.fbeta_score, beta=2),
    "false_positive_rate": lambda y, h, w: sk.confusion_matrix(y, h, sample_weight=w, normalize="true")[0, 1],
    "false_negative_rate": lambda y, h, w: sk.confusion_matrix(y, h, sample_weight=w, normalize="true")[1, 0],
    "selection_rate": lambda y, h, w: np.average(h, weights=w),
    "negative_rate": lambda y, h, w: np.average(1 - h, weights=w),
    "true_negatives": cell(0, 0),
    "false_positives": cell(0, 1),
    "false_negatives": cell(1, 0),
    "true_positives": cell(1, 1),
    "cost(fp=5, fn=2, tp=-1)": lambda y, h, w: np.average(np.array([[0, 5], [2, -1]])[y, h], weights=w),
}
BINARY = {name: at(0.5, oracle) for name, oracle in _OF_BINARY_LABELS.items()} | {
    "precision(threshold=0.3)": at(0.3, of(sk.precision_score)),
    "fbeta(beta=0.5, threshold=0.7)": at(0.7, of(sk.fbeta_score, beta=0.5)),
    **_BALANCE,
    "roc_auc": of(sk.roc_auc_score),
    "gini": lambda y, p, w: 2 * of(sk.roc_auc_score)(y, p, w) - 1,
    "average_precision": of(sk.average_precision_score),
    "ks": ks,
    "recall_at_precision(precision=0.7)": partial(recall_at_precision, 0.7),
    "recall_at_precision(precision=1)": partial(recall_at_precision, 1),
    "recall_at_fpr(fpr=0.1)": partial(recall_at_fpr, 0.1),
    "recall_at_fpr(fpr=0)": partial(recall_at_fpr, 0),
    "capture_rate(top=0.13)": partial(capture_rate, 0.13),
    "capture_rate(top=1)": partial(capture_rate, 1),
    "threshold": lambda y, p, w: 0.5,
    "lift": lambda y, p, w: capture_rate(0.1, y, p, w) / 0.1,
    "binomial_p": unweighted(lambda y, p: stats.binomtest(int(y.sum()), len(y), p.mean(), "greater").pvalue),
    "jeffreys_p": unweighted(lambda y, p: stats.beta.cdf(p.mean(), y.sum() + 0.5, (1 - y).sum() + 0.5)),
    "log_loss": of(sk.log_loss),
    "brier": of(sk.brier_score_loss),
    "mcfadden_r2": of(sk.d2_log_loss_score),
    "ece": ece,
    "ece(bins=25)": partial(ece, bins=25),
    "calibration_intercept": lambda y, p, w: recalibration(y, p, w, free_slope=True)[0],
    "calibration_slope": lambda y, p, w: recalibration(y, p, w, free_slope=True)[1],
    "calibration_in_the_large": lambda y, p, w: recalibration(y, p, w, free_slope=False)[0],
    "hosmer_lemeshow": unweighted(lambda y, p: hosmer_lemeshow(y, p)[0]),
    "hosmer_lemeshow_p": unweighted(lambda y, p: stats.chi2.sf(*hosmer_lemeshow(y, p))),
    "spiegelhalter_z": unweighted(spiegelhalter),
    "spiegelhalter_p": unweighted(lambda y, p: 2 * stats.norm.sf(abs(spiegelhalter(y, p)))),
    "rows": lambda y, p, w: len(y),
}

_RATES = {"precision": sk.precision_score, "recall": sk.recall_score, "f1": sk.f1_score, "jaccard": sk.jaccard_score}
MULTICLASS = {
    **{name: of_best(oracle) for name, oracle in _OF_LABELS.items()},
    **{
        f"{name}_{average}": of_best(of(rate, average=average, zero_division=0))
        for name, rate in _RATES.items()
        for average in ("macro", "weighted", "micro")
    },
    **{f"{name}(class=1)": of_best(of(rate, average="macro", labels=[1])) for name, rate in _RATES.items()},
    "top_k_accuracy(k=2)": partial(top_k, 2),
    "log_loss": of(sk.log_loss),
    "brier": of(sk.brier_score_loss),
    "ece": lambda y, p, w: ece(p.argmax(axis=1) == y, p.max(axis=1), w),
    "roc_auc_ovr": of(sk.roc_auc_score, multi_class="ovr"),
    "rows": lambda y, p, w: len(y),
}
