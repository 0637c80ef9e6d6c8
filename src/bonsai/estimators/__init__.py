"""The estimators for scikit-learn."""

try:
    from sklearn.utils.validation import validate_data as _  # noqa: F401  (new in 1.6)
except ImportError as problem:
    raise ImportError(
        "bonsai's estimators need scikit-learn 1.6.1 or later: pip install 'bonsai-boost[sklearn]'"
    ) from problem

from bonsai.estimators.classifier import BonsaiClassifier
from bonsai.estimators.ranker import BonsaiRanker
from bonsai.estimators.regressor import BonsaiRegressor

__all__ = ["BonsaiClassifier", "BonsaiRanker", "BonsaiRegressor"]
