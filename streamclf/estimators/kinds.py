"""A classifier for each kind of model, and `load`."""

import os

from streamclf.estimators.classes import label_values
from streamclf.estimators.classifier import Classifier
from streamclf.features.spec import ONE_COLUMN
from streamclf.models.model import Model
from streamclf.training.propensity import WEIGHTING


class EnsembleClassifier(Classifier, kind="ensemble"):
    """Online logistic regression and a forest per chunk, blended on held-out rows."""


class LinearClassifier(Classifier, kind="linear"):
    """Online logistic regression on hashed columns."""


class ForestClassifier(Classifier, kind="forest"):
    """A forest per chunk, bagged, on running statistics of the columns' values."""


class FMClassifier(Classifier, kind="fm"):
    """An online field-weighted factorisation machine."""


class NetworkClassifier(Classifier, kind="network"):
    """A neural network on hashed columns, trained by Adam."""


class LDAClassifier(Classifier, kind="lda"):
    """Linear discriminant analysis, in one pass."""


class QDAClassifier(Classifier, kind="qda"):
    """Quadratic discriminant analysis, in one pass."""


class KNNClassifier(Classifier, kind="knn"):
    """Exact nearest neighbours, on the columns as they are. It keeps its training rows."""


class KernelLDAClassifier(Classifier, kind="kernel-lda"):
    """The nearest class mean in a kernel's space, on standardised columns. It has no probabilities."""


class GLMClassifier(Classifier, kind="glm"):
    """Maximum-likelihood logistic regression, with standard errors."""


class SVMClassifier(Classifier, kind="svm"):
    """A linear support vector machine. It has scores but no probabilities."""


def load(path: str | os.PathLike[str]) -> Classifier:
    """The fitted classifier in a file that `save` or the command line wrote."""
    model = Model.load(path)
    roles = model.roles
    estimator = next(each for each in Classifier.__subclasses__() if each.kind == model.kind)
    # With its roles, so that a clone learns from the same columns in the same way.
    declared = {role: getattr(roles, role) for role in (*ONE_COLUMN, "positive")}
    lists = roles.declarations()
    unfitted = estimator(
        **model.parameters.to_json(),
        **declared,
        **{role: columns or None for role, columns in (lists | {"names": model.names}).items()},
        **{name: own for name, own in model.weighting.items() if name in WEIGHTING},
        time_format=dict(roles.times).get(roles.time or ""),
        random_state=model.training.get("seed", 0),
    )
    return unfitted._adopt(model, label_values(model.classes, list(model.label_values or model.spellings)))
