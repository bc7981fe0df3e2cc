"""The textbook learners and their ensembles."""

import genoframe as gf

KNN = "Cover T, Hart P (1967). Nearest neighbor pattern classification. IEEE Trans Inf Theory 13:21-27."
ELASTIC_NET = (
    "Zou H, Hastie T (2005). Regularization and variable selection via the elastic net. J R Stat Soc B 67:301-320."
)
SVM = "Cortes C, Vapnik V (1995). Support-vector networks. Machine Learning 20:273-297."
XGBOOST = "Chen T, Guestrin C (2016). XGBoost: a scalable tree boosting system. KDD 22:785-794."
NETWORK = (
    "Rumelhart DE, Hinton GE, Williams RJ (1986). Learning representations by back-propagating errors. "
    "Nature 323:533-536."
)
CENTROIDS = (
    "Tibshirani R, Hastie T, Narasimhan B, Chu G (2002). Diagnosis of multiple cancer types by shrunken "
    "centroids of gene expression. PNAS 99:6567-6572."
)
STACKING = "Breiman L (1996). Stacked regressions. Machine Learning 24:49-64."

# Each has a classifier of this name, and a regressor whose name ends in "-regressor".
_LEARNERS = (
    ("knn", "neighbours:Knn", "Nearest neighbours", KNN),
    ("elastic-net", "elastic_net:ElasticNet", "Elastic net", ELASTIC_NET),
    ("linear-svm", "svm:LinearSvm", "Linear support vector machine", SVM),
    ("radial-svm", "svm:RadialSvm", "Radial support vector machine", SVM),
    ("boosting", "boosting:Boosting", "Boosted trees (needs XGBoost)", XGBOOST),
    ("neural-net", "network:NeuralNet", "Neural network", NETWORK),
)
# These are registered as classifiers alone.
_OTHERS = (
    ("shrunken-centroids", "centroids:ShrunkenCentroids", "Nearest shrunken centroids, self-tuned", CENTROIDS),
    ("vote", "ensembles:Vote", "Majority vote of any pipelines", ""),
    ("mean", "ensembles:Mean", "Mean of the probabilities or predictions of any pipelines", ""),
    ("stack", "ensembles:Stack", "A mean of any pipelines, weighted by their out-of-fold predictions", STACKING),
)


@gf.hookimpl
def genoframe_components() -> list[gf.Component]:
    rows = [("classifier", name, title, path, citation) for name, path, title, citation in _OTHERS]
    for name, path, title, citation in _LEARNERS:
        rows.append(("classifier", name, f"{title}, self-tuned", f"{path}Classifier", citation))
        rows.append(("regressor", f"{name}-regressor", f"{title} for regression", f"{path}Regressor", citation))
    summary = "Gradient-boosted trees on Cox's partial likelihood"
    rows.append(("predictor", "survival-boosting", summary, "survival:SurvivalBoosting", ""))
    return [
        gf.Component(kind, name, summary, f"genoframe_plugins.classic.{path}", citation)
        for kind, name, summary, path, citation in rows
    ]
