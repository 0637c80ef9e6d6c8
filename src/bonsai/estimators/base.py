"""What the estimators share: their parameters, and the way from those to a model."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from bonsai import auto, fast
from bonsai.estimators.arguments import checked_features, has_names, is_table, seed_of, threads_of
from bonsai.fast.data import Floats
from bonsai.fast.dataset import completed, labelled_sets
from bonsai.fast.table import is_on_gpu
from bonsai.reference.boosting import Callback
from bonsai.reference.data import EvalSet, count_targets
from bonsai.reference.forest import Category
from bonsai.reference.job import InitModel
from bonsai.reference.params import FIELDS, Params, read_setting


@dataclass(frozen=True)
class Task:
    """What an estimator makes of its labels."""

    training: EvalSet
    evaluation: list[EvalSet]
    params: dict[str, Any] = field(default_factory=dict)  # those that the labels decide
    attributes: dict[str, Any] = field(default_factory=dict)  # to set once the fit has succeeded


def is_given(key: str, value: Any) -> bool:
    """Whether a parameter differs from what the estimators have by default."""
    if getattr(BonsaiEstimator, FIELDS[key].name, ...) is None:
        return value is not None
    return bool(read_setting(key, value) != FIELDS[key].default)


@dataclass(kw_only=True, eq=False, repr=False)
class BonsaiEstimator(BaseEstimator, ABC):
    """Each field of `Params` is a parameter of the same name, but for the seed.

    Those that `auto` chooses are None until the user gives them.
    """

    objective: str | Callable[[Any, Any], Any] = Params.objective
    huber_delta: float = Params.huber_delta
    quantile_alpha: float | Sequence[float] = 0.5
    tweedie_power: float = Params.tweedie_power
    classes: Sequence[Category] | None = Params.classes
    top_ranks: int = Params.top_ranks

    n_iters: int | Literal["auto"] = "auto"
    learning_rate: float | None = None
    early_stopping_rounds: int = Params.early_stopping_rounds
    metrics: Any = Params.metrics
    dart_drop_rate: float = Params.dart_drop_rate
    dart_skip_rate: float = Params.dart_skip_rate

    grower: str | None = None
    splitter: str | None = None
    vector_leaves: bool | None = None
    max_depth: int | None = Params.max_depth
    max_leaves: int | None = Params.max_leaves
    min_data_in_leaf: int | None = None
    min_child_hess: float = Params.min_child_hess
    min_gain_to_split: float = Params.min_gain_to_split
    lambda_l1: float = Params.lambda_l1
    lambda_l2: float | None = None
    max_delta_step: float | None = Params.max_delta_step
    feature_fraction: float = Params.feature_fraction
    node_feature_fraction: float | None = None
    interaction_constraints: Sequence[Sequence[int | str]] | None = Params.interaction_constraints
    monotone_constraints: Sequence[int] | Mapping[Any, int] | None = Params.monotone_constraints
    min_data_per_category: int | None = Params.min_data_per_category
    category_penalty: float | None = None

    sampler: str = Params.sampler
    subsample: float = Params.subsample
    top_rate: float = Params.top_rate
    other_rate: float = Params.other_rate

    max_bin: int | None = None
    cuts: Mapping[Any, Sequence[float]] | None = Params.cuts
    categorical: Sequence[int | str] | None = Params.categorical

    random_state: int | np.random.RandomState | None = Params.random_seed
    n_jobs: int | None = None
    backend: str = "auto"

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        offset: Any = None,
        group: Any = None,
        eval_set: Any = None,
        folds: Any = None,
        init_model: InitModel | None = None,
        callbacks: Iterable[Callback] = (),
        checkpoint: str | os.PathLike[str] | None = None,
        progress: bool | None = None,
    ) -> Self:
        """Fit `model_`. The arguments are those of `bonsai.auto.train`."""
        if folds is not None and not self._is_auto():
            raise ValueError('folds has no effect unless n_iters is "auto"')
        training = completed(EvalSet(checked_features(X, self), y, sample_weight, offset, group))
        has_targets = (
            self.__sklearn_tags__().target_tags.multi_output and count_targets(training.y) > 1
        )
        if not (is_on_gpu(training.y) or has_targets):
            training = training._replace(y=column_or_1d(training.y, warn=True))
        task = self._task(training, labelled_sets(eval_set))
        self.model_ = self._trainer()(
            self._params(task),
            task.training.X,
            task.training.y,
            sample_weight=task.training.sample_weight,
            offset=training.offset,
            group=training.group,
            eval_set=task.evaluation,
            init_model=init_model,
            callbacks=callbacks,
            checkpoint=checkpoint,
            progress=progress,
            backend=self.backend,
            n_threads=threads_of(self.n_jobs),
            **({} if folds is None else {"folds": folds}),
        )
        self.n_iter_ = self.model_.n_iters
        self.n_features_in_ = len(self.model_.feature_names)
        self.__dict__.update(task.attributes)
        self.__dict__.pop("feature_names_in_", None)
        if has_names(X):
            self.feature_names_in_ = np.array(self.model_.feature_names, object)
        return self

    @property
    def feature_importances_(self) -> Floats:
        """Each feature's share of the gain of all splits. All are 0 if there is no split."""
        check_is_fitted(self)
        gains = self.model_.feature_importance("gain")
        return gains / (gains.sum() or 1.0)

    @abstractmethod
    def _task(self, training: EvalSet, evaluation: list[EvalSet]) -> Task:
        """The data as `train` is to see it."""

    def _trainer(self) -> Callable[..., fast.Model]:
        return auto.train if self._is_auto() else fast.train

    def _is_auto(self) -> bool:
        return isinstance(self.n_iters, str) and self.n_iters == "auto"

    def _params(self, task: Task) -> dict[str, Any]:
        """The parameters of `train`. Those that the user left alone are left out."""
        values = vars(self) | {"random_seed": seed_of(self.random_state)} | task.params
        given = {key: values[spec.name] for key, spec in FIELDS.items()}
        if self._is_auto():
            del given["booster.n_iters"]
        return {key: value for key, value in given.items() if is_given(key, value)}

    def _features(self, X: Any) -> Any:
        """`X` at prediction. The model itself matches the columns of a frame, by name."""
        check_is_fitted(self)
        X = checked_features(X, self)
        return X if is_table(X) else validate_data(self, X, reset=False, skip_check_array=True)

    def _predict(self, X: Any, offset: Any, raw: bool = False) -> Floats:
        X, n_threads = self._features(X), threads_of(self.n_jobs)
        return self.model_.predict(X, raw=raw, offset=offset, n_threads=n_threads)

    def _stages(self, X: Any, offset: Any, raw: bool = False) -> Iterator[Floats]:
        X, n_threads = self._features(X), threads_of(self.n_jobs)
        return self.model_.staged_predict(X, raw=raw, offset=offset, n_threads=n_threads)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        return tags
