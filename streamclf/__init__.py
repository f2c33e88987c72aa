"""Out-of-core classification of click logs and other large tables.

Names are imported on first use, so that `streamclf --help` and each command load only what they run.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from streamclf.errors import StreamclfError as StreamclfError
    from streamclf.estimators.hasher import FeatureHasher as FeatureHasher
    from streamclf.estimators.kinds import EnsembleClassifier as EnsembleClassifier
    from streamclf.estimators.kinds import FMClassifier as FMClassifier
    from streamclf.estimators.kinds import ForestClassifier as ForestClassifier
    from streamclf.estimators.kinds import GLMClassifier as GLMClassifier
    from streamclf.estimators.kinds import KernelLDAClassifier as KernelLDAClassifier
    from streamclf.estimators.kinds import KNNClassifier as KNNClassifier
    from streamclf.estimators.kinds import LDAClassifier as LDAClassifier
    from streamclf.estimators.kinds import LinearClassifier as LinearClassifier
    from streamclf.estimators.kinds import NetworkClassifier as NetworkClassifier
    from streamclf.estimators.kinds import QDAClassifier as QDAClassifier
    from streamclf.estimators.kinds import SVMClassifier as SVMClassifier
    from streamclf.estimators.kinds import load as load
    from streamclf.estimators.read import read as read
    from streamclf.features.spec import Spec as Spec
    from streamclf.features.spec import load_spec as load_spec
    from streamclf.report.models import write_report as write_report
    from streamclf.report.profile import write_profile as write_profile
    from streamclf.report.tuning import write_tuning as write_tuning
    from streamclf.running.job import Observer as Observer
    from streamclf.running.job import Reading as Reading
    from streamclf.running.job import Running as Running
    from streamclf.scoring.balance import weights as weights
    from streamclf.scoring.evaluation import compare as compare
    from streamclf.scoring.evaluation import evaluate as evaluate
    from streamclf.scoring.predictions import predict as predict
    from streamclf.tables.profile import profile as profile
    from streamclf.tables.split import split as split
    from streamclf.training.model import Model as Model
    from streamclf.training.train import train as train
    from streamclf.training.values import values as values
    from streamclf.tuning.tune import tune as tune

_EXPORTS = {
    "errors": ["StreamclfError"],
    "estimators.hasher": ["FeatureHasher"],
    "estimators.kinds": [
        "EnsembleClassifier",
        "FMClassifier",
        "ForestClassifier",
        "KNNClassifier",
        "KernelLDAClassifier",
        "LDAClassifier",
        "LinearClassifier",
        "NetworkClassifier",
        "QDAClassifier",
        "GLMClassifier",
        "SVMClassifier",
        "load",
    ],
    "estimators.read": ["read"],
    "features.spec": ["Spec", "load_spec"],
    "report.models": ["write_report"],
    "report.profile": ["write_profile"],
    "report.tuning": ["write_tuning"],
    "scoring.balance": ["weights"],
    "scoring.evaluation": ["compare", "evaluate"],
    "running.job": ["Observer", "Reading", "Running"],
    "training.model": ["Model"],
    "scoring.predictions": ["predict"],
    "tables.profile": ["profile"],
    "tables.split": ["split"],
    "training.train": ["train"],
    "training.values": ["values"],
    "tuning.tune": ["tune"],
}
_MODULES = {name: module for module, names in _EXPORTS.items() for name in names}
__all__ = sorted(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'streamclf' has no attribute {name!r}")
    return getattr(import_module(f"streamclf.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
