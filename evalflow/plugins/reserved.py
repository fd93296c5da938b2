"""The names that no plugin may take.

A plugin's metric takes the place of any other built-in one of its name. Otherwise each new built-in metric would stop
the configs of those who had already written their own. So this list never grows.
"""

_NAMES = """
    accuracy acf adjusted_r2 average_precision balanced_accuracy bias box_pierce box_pierce_p brier
    calibration_in_the_large calibration_intercept calibration_slope cohen_kappa constant_mean_p
    constant_variance_p cost coverage d2 dispersion durbin_watson ece explained_variance f1 f1_macro f1_micro
    f1_weighted false_negative_rate false_negatives false_positive_rate false_positives fbeta gini
    hosmer_lemeshow hosmer_lemeshow_p jarque_bera jarque_bera_p ks ljung_box ljung_box_p log_loss mae mape mase
    max_error mcc mcfadden_r2 median_absolute_error mse npv nrmse pearson_chi2 pinball poisson_deviance
    precision precision_macro precision_micro precision_weighted r2 recall recall_at_fpr recall_at_precision
    recall_macro recall_micro recall_weighted rmse rmsle roc_auc roc_auc_ovr rows selection_rate smape
    specificity spiegelhalter_p spiegelhalter_z top_k_accuracy true_negatives true_positives wape
    white_noise_share zero_mean_p
"""


def is_reserved(metric: str) -> bool:
    return metric.startswith("fit.") or metric in _NAMES.split()
