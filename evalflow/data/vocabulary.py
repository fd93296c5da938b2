"""The one table of names by which `evalflow init` knows columns, models and values, whichever tool wrote them."""

import re
from functools import cache

# A name says a meaning if it has one of these words. `=word` must be the whole name, less its punctuation.
_TABLE = {
    # True values
    "target": """target truth true actual actuals observed gold relevance =obs =outcome =response =y =ytest =yval
        =yvalid =rel""",
    "label": "label labels class =tags =references =reference",  # tools give these names to predictions too
    "outcome": """churn churned default defaulted fraud survived clicked click converted purchase purchased sales claims
        =claimnb =claimamount =claimcount =bad =spam""",
    "relevance": "relevance relevant =rel",
    # What models give
    "prediction": """pred preds predict prediction predictions predicted yhat =phat forecast fitted prob probs proba
        probas probability probabilities logit logits confidence champion candidate challenger""",
    "score": "score scores p pd model estimate output risk expected conf =decisionfunction",
    "algorithm": """xgb xgboost lgb lgbm lightgbm gbm catboost rf forest logreg logistic glm svm mlp nn bert arima ets
        theta prophet naive nbeats nhits lstm tft timegpt bm""",
    "logits": "logit logits =logodds",
    "rank": "rank position",
    "lower": "lower lo lwr low",
    "upper": "upper hi upr high",
    "quantile": "q p quantile percentile",
    "rate": "rate frequency freq",
    "total": "count counts total",
    "diagnostic": """resid residual residuals error err std se sd sigma cooksd leverage =hat =rawprediction =features
        =trend =additiveterms =multiplicativeterms""",
    # Which model is which
    "incumbent": "champion baseline old prod production current previous prev incumbent live existing legacy control",
    "yardstick": "naive dummy base benchmark",
    "newcomer": "candidate challenger new next proposed experimental treatment retrained",
    # How the rows are laid out
    "id": "id uuid guid key idx unnamed rownames =index =rowindex =row =rownumber =idpol",
    "entity": "user customer patient subject account session question prompt problem example =task =store =sku =series",
    "repeat": "fold resample rep repeat repetition seed trial attempt epoch =sample =sampleid =sampleindex =iteration",
    "model_name": "model system algorithm method variant estimator wflow version =config =run =runname",
    "prompt": "prompt template",  # an example, or else a way to put every example
    "time": "=time =year =t =period =step =ds =date =timestamp =day =week =month =datetime",
    "other_time": "birth dob born signup expiry",
    "cutoff": "cutoff origin =forecastdate =asof",
    "query": "query qid",
    "asker": "user session topic search request",
    "item": "item doc docid docno document passage product movie",
    "exposure": "exposure expo",
    "weight": "=sampleweight =sampleweights =weights =caseweights",
    # Which rows were held out: the names of such columns, and their values
    "split": "=split =partition =set =subset =dataset =datatype =datasplit =stage =phase",
    "training": "train training =insample",
    "test": "test testing holdout heldout oot oos =outofsample =outoftime",
    "validation": "valid validation validate val eval evaluation oof",
    "development": "dev development",  # held out in language work, and trained on in credit
    # Values
    "event": "positive pos spam fraud default bad churn churned malignant sick disease event toxic anomaly =y =t",
    "better_higher": """correct accuracy acc =exactmatch em exact passed pass success judge grade reward rating bleu
        rouge rougel faithfulness helpfulness""",
    "better_lower": "latency cost duration toxicity hallucination perplexity wer ttft",
}
_WORDS = {meaning: frozenset(words.split()) for meaning, words in _TABLE.items()}
_KNOWN = frozenset(word.removeprefix("=") for words in _WORDS.values() for word in words)


@cache
def words_of(name: str) -> tuple[str, ...]:
    """`yPred_v2` has the words y, pred, v and 2."""
    return tuple(re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))


def says(name: str, *meanings: str) -> bool:
    words = words_of(name)
    whole = "".join(words)
    return any(not _WORDS[meaning].isdisjoint((*words, whole, f"={whole}")) for meaning in meanings)


def is_all_known(name: str) -> bool:
    """`score_v2` is. `credit_score` is not, and may well be a feature."""
    words = words_of(name)
    return "".join(words) in _KNOWN or all(word in _KNOWN or word.isdigit() or len(word) == 1 for word in words)


def stem_of(name: str) -> frozenset[str]:
    """The words that say whose output a column is: `old_pred_label` and `proba_old` have one stem."""
    whose = _WORDS["incumbent"] | _WORDS["newcomer"]
    kinds = (_WORDS["prediction"] | _WORDS["score"] | _WORDS["label"] | {"y"}) - whose
    return frozenset(words_of(name)) - kinds
