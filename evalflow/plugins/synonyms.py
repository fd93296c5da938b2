"""Other names for metrics, for the hint in an error. A config must use the one id, so that results agree."""

import re

# In each line, any name stands for the first id that the task has.
_SYNONYMS = {
    ("roc_auc", "roc_auc_ovr", "roc_auc_macro"): "auc auroc aucroc roc areaunderroc cstatistic cindex concordance",
    ("average_precision", "average_precision_macro", "map"): "ap prauc aucpr auprc areaunderpr meanaverageprecision",
    ("gini",): "accuracyratio ar somersd ginicoefficient giniindex normalizedgini normalisedgini",
    ("ks", "ks_distance"): "kolmogorovsmirnov ksstatistic",
    ("mean_target",): "defaultrate badrate baserate eventrate prevalence observedrate odr claimfrequency",
    ("mean_prediction",): "meanpd averagepd predictedrate expectedrate meanscore",
    ("observed_over_expected",): "oe oeratio ae actualoverexpected actualvsexpected smr",
    ("recall", "recall_macro"): "sensitivity tpr truepositiverate hitrate detectionrate equalopportunity",
    ("specificity",): "tnr truenegativerate selectivity",
    ("precision", "precision_macro"): "ppv positivepredictivevalue",
    ("npv",): "negativepredictivevalue",
    ("false_positive_rate",): "fpr fallout falsealarmrate",
    ("false_negative_rate",): "fnr missrate",
    ("selection_rate",): "positiverate alertrate flagrate demographicparity statisticalparity disparateimpact",
    ("f1", "f1_macro"): "fscore fmeasure fmeas dice",
    ("jaccard", "jaccard_macro"): "iou intersectionoverunion csi threatscore",
    ("mcc",): "matthews matthewscorrcoef matthewscorrelation phi",
    ("cohen_kappa",): "kappa kap qwk",
    ("log_loss",): "crossentropy binarycrossentropy nll negativeloglikelihood mnlogloss mlogloss neglogloss",
    ("brier",): "brierscoreloss brierclass negbrierscore",
    ("ece",): "expectedcalibrationerror calibrationerror",
    ("capture_rate",): "gain gains cumulativegain",
    ("subset_accuracy",): "exactmatch exactmatchratio",
    ("mse",): "meansquarederror negmeansquarederror l2",
    ("rmse",): "rootmeansquarederror negrootmeansquarederror rmsd",
    ("mae",): "meanabsoluteerror negmeanabsoluteerror l1",
    ("mape",): "meanabsolutepercentageerror",
    ("wape",): "wmape nd normalizeddeviation",
    ("r2",): "rsquared rsq coefficientofdetermination nse",
    ("bias",): "me meanerror mbe",
    ("pinball",): "quantileloss meanpinballloss",
    ("coverage",): "picp",
    ("interval_score",): "winkler winklerscore",
    ("weighted_quantile_loss",): "wql",
    ("mrr",): "reciprocalrank reciprank meanreciprocalrank",
    ("hit_rate",): "success hits",
    ("psi",): "populationstabilityindex csi",
    ("js_distance",): "jensenshannon jsd",
    ("wasserstein",): "emd earthmoversdistance",
    ("rows",): "n count samplesize support",
}


def ids_meant_by(name: str) -> list[str]:
    """The likeliest first. Letter case and underscores do not count."""
    letters = re.sub(r"[\W_]", "", name.casefold())
    return [each for ids, synonyms in _SYNONYMS.items() if letters in synonyms.split() for each in ids]
