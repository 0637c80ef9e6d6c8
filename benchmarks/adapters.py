"""One adapter a library: it turns `Settings` into that library's own fastest call.

A library is imported only inside its adapter's methods, since no environment holds them all.
To add one, subclass `Adapter`, list it in `ADAPTERS` and pin it in `environments.py`.
"""

import re
from abc import ABC, abstractmethod
from dataclasses import dataclass
from importlib import import_module, metadata
from typing import Any, ClassVar

import numpy as np
from cases import Settings
from tables import Array, Data, as_frame


@dataclass
class Adapter(ABC):
    settings: Settings
    threads: int

    distribution: ClassVar[str]
    objectives: ClassVar[dict[str, str]]  # our name for each, and the library's
    abilities: ClassVar[frozenset[str]] = frozenset(
        {"subsample", "feature_fraction", "monotone", "weights", "eval_set", "frame", "leafwise"}
    )
    caveats: ClassVar[dict[str, str]] = {}  # where it meets a need in a way of its own

    @classmethod
    def can(cls, settings: Settings) -> bool:
        return settings.needs() <= {*cls.objectives, *cls.abilities}

    @property
    def objective(self) -> str:
        return self.objectives[self.settings.objective]

    def version(self) -> str:
        return metadata.version(self.distribution)

    def weights(self, data: Data) -> Array | None:
        return data.weights if self.settings.weights else None

    def eval_set(self, data: Data) -> tuple[Array, Array] | None:
        return (data.X_test, data.y_test) if self.settings.eval_set else None

    def staged(self, data: Data) -> Data:
        """The data as a user would hold it before the clock starts."""
        if not self.settings.frame:
            return data
        names = ("X", "X_test", "X_batch")
        return data._replace(**{name: self.frame(getattr(data, name), data) for name in names})

    def frame(self, X: Array, data: Data) -> Any:
        """Features in the form that tells the library which columns hold categories."""
        return as_frame(X, data.levels, self.settings.frame)

    def batch(self, X: Array) -> Any:
        """The rows whose prediction is timed, in the place where they wait for it."""
        return X

    @abstractmethod
    def fit(self, data: Data) -> Any:
        """From the raw arrays or frames to a model, conversion and binning included."""

    @abstractmethod
    def predict(self, model: Any, X: Array) -> Any:
        """In the label's scale: the probability of 1, or one for each class."""

    @abstractmethod
    def shape(self, model: Any) -> tuple[int, int]:
        """The number of rounds and the first tree's depth, as the model itself tells them."""


def same_names(*names: str) -> dict[str, str]:
    return {name: name for name in names}


def squared_error(y: Array, scores: Array) -> tuple[Array, Array]:
    """`mse` as a user's own function."""
    return scores - y, np.ones(len(y))


def indented_depth(tree: str, indent: str) -> int:
    """The depth of a tree that is written a node a line."""
    margins = [len(line) - len(line.lstrip()) for line in tree.splitlines() if line.strip()]
    return (max(margins) - min(margins)) // len(indent)


class DottedKeys(Adapter):
    """What our library and C++ bonsai spell alike."""

    objectives = same_names("mse", "logloss", "mae", "huber", "quantile", "poisson", "softmax")

    def params(self, data: Data) -> dict[str, Any]:
        s = self.settings
        params: dict[str, Any] = {
            "booster.n_iters": s.trees,
            "booster.learning_rate": s.rate,
            "tree.max_depth": s.depth,
            "tree.lambda_l2": s.l2,
            "tree.min_data_in_leaf": s.min_leaf,
            "tree.min_child_hess": s.min_hessian,
            "tree.feature_fraction": s.feature_fraction,
            "sampler.subsample": s.subsample,
        }
        if s.objective == "huber":
            params["objective.huber_delta"] = s.huber_delta
        if s.objective == "quantile":
            params["objective.quantile_alpha"] = s.quantile_alpha
        if s.drop_rate:
            params["booster.dart_drop_rate"] = s.drop_rate
        if s.leaves:
            params["tree.max_leaves"] = s.leaves
        if s.rising_columns:
            params["tree.monotone_constraints"] = s.directions(data.X.shape[1])
        return params

    def shape(self, model: Any) -> tuple[int, int]:
        first_tree = re.split(r"^tree \d.*\n", model.dump(), maxsplit=2, flags=re.MULTILINE)[1]
        return model.n_iters, indented_depth(first_tree, "  ")


class Reference(DottedKeys):
    distribution = "bonsai-boost"
    objectives = DottedKeys.objectives | same_names("tweedie", "lambdarank")
    abilities = Adapter.abilities - {"frame"} | {"exact", "oblivious", "goss", "vector_leaves"}
    abilities |= {"dart", "custom"}
    module = "bonsai.reference"

    def version(self) -> str:
        return str(import_module("bonsai").__version__)  # a clone has no metadata

    def params(self, data: Data) -> dict[str, Any]:
        s = self.settings
        params = super().params(data) | {"tree.grower": s.grower}
        params["tree.vector_leaves"] = s.vector_leaves
        if s.objective == "tweedie":
            params["objective.tweedie_power"] = s.tweedie_power
        return params | ({"sampler.name": "goss"} if s.goss else {})

    def options(self) -> dict[str, Any]:
        return {}

    def fit(self, data: Data) -> Any:
        s = self.settings
        splitter = {"tree.splitter": "exact"} if s.exact else {"bins.max_bin": s.bins}
        return import_module(self.module).train(
            self.params(data)
            | splitter
            | {"objective.name": squared_error if s.custom else self.objective},
            data.X,
            data.y,
            sample_weight=self.weights(data),
            group=data.queries if s.objective == "lambdarank" else None,
            eval_set=self.eval_set(data),
            **self.options(),
        )

    def predict(self, model: Any, X: Array) -> Any:
        return model.predict(X)


class Mypyc(Reference):
    module = "bonsai.fast.compiled"


class Bonsai(Reference):
    abilities = Reference.abilities | {"frame", "estimator"}
    module = "bonsai"

    def options(self) -> dict[str, Any]:
        return {"backend": "cpu", "n_threads": self.threads}

    def fit(self, data: Data) -> Any:
        if not self.settings.estimator:
            return super().fit(data)
        regressor = import_module(self.module).BonsaiRegressor(
            **{key.partition(".")[2]: value for key, value in self.params(data).items()},
            objective=self.objective,
            max_bin=self.settings.bins,
            backend="cpu",
            n_jobs=self.threads,
        )
        return regressor.fit(data.X, data.y)

    def predict(self, model: Any, X: Array) -> Any:
        if self.settings.estimator:
            return model.predict(X)
        return model.predict(X, n_threads=self.threads)

    def shape(self, model: Any) -> tuple[int, int]:
        return super().shape(model.model_ if self.settings.estimator else model)


class CppBonsai(DottedKeys):
    """It reads row-major float32 only, and predicts on the threads of the last fit."""

    distribution = "bonsai-gbt"
    abilities = Adapter.abilities | {"goss", "dart"}
    caveats: ClassVar = {
        "categories": "takes an array of codes, which its own encoder turns into target means,"
        " except under softmax",
        "dart": "skips no round",
    }
    device = ""  # how the names of its growers begin
    encoder: Any = None  # that of the last fit

    def frame(self, X: Array, data: Data) -> Any:
        return X

    def fit(self, data: Data) -> Any:
        s = self.settings
        sampler = "goss" if s.goss else "bernoulli" if s.subsample < 1.0 else "all_rows"
        params = self.params(data) | {
            "dispatch.objective_name": self.objective,
            "dispatch.grower_name": self.device + s.grower,
            "dispatch.sampler_name": sampler,
            "tree.max_leaves": s.most_leaves,
            "bin_mapper.max_bin": s.bins,
            "parallel.n_threads": self.threads,
        }
        bonsai = import_module("bonsai")
        X = data.X
        if s.objective == "softmax":
            params["objective.n_classes"] = data.n_classes
        elif data.levels.any():
            self.encoder = bonsai.OrderedTargetEncoder(np.flatnonzero(data.levels).tolist())
            X = self.encoder.fit_transform(X, data.y)
        X = np.ascontiguousarray(X, np.float32)
        if not s.eval_set:
            return bonsai.train(params, X, data.y, sample_weight=self.weights(data))
        del params["bin_mapper.max_bin"]
        training = bonsai.Dataset(X, data.y, self.weights(data), s.bins, n_threads=self.threads)
        X_test = np.ascontiguousarray(data.X_test, np.float32)
        held_out = bonsai.Dataset(X_test, data.y_test, reference=training, n_threads=self.threads)
        return bonsai.train(params, training, eval_set=held_out)

    def predict(self, model: Any, X: Array) -> Any:
        X = self.encoder.transform(X) if self.encoder else X
        predict = model.predict_proba if self.settings.objective == "softmax" else model.predict
        return predict(np.ascontiguousarray(X, np.float32))


class XGBoost(Adapter):
    """It has no least number of rows in a leaf, but a least hessian is one where each is 1."""

    distribution = "xgboost-cpu"
    objectives: ClassVar = {
        "mse": "reg:squarederror",
        "logloss": "binary:logistic",
        "mae": "reg:absoluteerror",
        "huber": "reg:pseudohubererror",
        "quantile": "reg:quantileerror",
        "poisson": "count:poisson",
        "softmax": "multi:softprob",
        "tweedie": "reg:tweedie",
        "lambdarank": "rank:ndcg",
    }
    abilities = Adapter.abilities | {"exact", "dart", "custom"}
    caveats: ClassVar = dict.fromkeys(
        ("mae", "huber", "quantile"), "fits a smoothed form of the loss"
    )
    module = "xgboost"

    def params(self, data: Data) -> dict[str, Any]:
        s = self.settings
        params: dict[str, Any] = {
            "objective": self.objective,
            "eta": s.rate,
            "max_depth": s.depth,
            "lambda": s.l2,
            "min_child_weight": s.min_leaf if s.objective == "mse" else s.min_hessian,
            "subsample": s.subsample,
            "colsample_bytree": s.feature_fraction,
            "nthread": self.threads,
        }
        params |= (
            {"tree_method": "exact"} if s.exact else {"tree_method": "hist", "max_bin": s.bins}
        )
        if s.leaves:
            params |= {"grow_policy": "lossguide", "max_leaves": s.leaves, "max_depth": 0}
        if s.drop_rate:
            params |= {"booster": "dart", "rate_drop": s.drop_rate, "skip_drop": 0.5}
        if s.custom:
            del params["objective"]
        if s.objective == "tweedie":
            params["tweedie_variance_power"] = s.tweedie_power
        if s.objective == "huber":
            params["huber_slope"] = s.huber_delta
        if s.objective == "softmax":
            params["num_class"] = data.n_classes
        if s.objective == "quantile":
            params["quantile_alpha"] = s.quantile_alpha
        if s.rising_columns:
            params["monotone_constraints"] = tuple(s.directions(data.X.shape[1]))
        return params

    def matrix(self, X: Array, y: Array, weights: Array | None, training: Any = None) -> Any:
        xgboost = import_module(self.module)
        options = {"weight": weights, "nthread": self.threads, "enable_categorical": True}
        if self.settings.exact or training is not None:
            return xgboost.DMatrix(X, y, **options)
        return xgboost.QuantileDMatrix(X, y, max_bin=self.settings.bins, **options)

    def fit(self, data: Data) -> Any:
        training = self.matrix(data.X, data.y, self.weights(data))
        if self.settings.objective == "lambdarank":
            training.set_info(group=data.sizes)
        held_out = self.eval_set(data)
        return import_module(self.module).train(
            self.params(data),
            training,
            self.settings.trees,
            evals=[(self.matrix(*held_out, None, training), "held_out")] if held_out else [],
            obj=(lambda scores, _: squared_error(data.y, scores)) if self.settings.custom else None,
            evals_result={},
            verbose_eval=False,
        )

    def predict(self, model: Any, X: Array) -> Any:
        return model.inplace_predict(X)

    def shape(self, model: Any) -> tuple[int, int]:
        return model.num_boosted_rounds(), indented_depth(model[:1].get_dump()[0], "\t")


class Hessboost(XGBoost):
    """It takes XGBoost's parameters, and reads a read-only float32 array without a copy."""

    distribution = module = "hessboost"

    def matrix(self, X: Array, y: Array | None, weights: Array | None, training: Any = None) -> Any:
        is_float32 = isinstance(X, np.ndarray) and X.dtype == np.float32
        in_place = is_float32 and X.flags.c_contiguous and not X.flags.writeable
        return import_module(self.module).DMatrix(X, y, weight=weights, copy=not in_place)

    def predict(self, model: Any, X: Array) -> Any:
        return model.predict(self.matrix(X, None, None))

    def shape(self, model: Any) -> tuple[int, int]:
        return model.num_boosted_rounds(), model.model_info().trees[0].depth


class QuantizedHessboost(Hessboost):
    """Slower than the plain one on the tall shapes, so it runs only when it is named."""

    abilities = Hessboost.abilities - {"exact"}

    def params(self, data: Data) -> dict[str, Any]:
        return super().params(data) | {"use_quantized_grad": True}


class LightGBM(Adapter):
    """It grows leaf by leaf, so it gets every leaf that the depth allows."""

    distribution = "lightgbm"
    abilities = Adapter.abilities | {"goss", "dart", "custom"}
    objectives = same_names("mse", "mae", "huber", "quantile", "poisson", "tweedie") | {
        "lambdarank": "lambdarank",
        "logloss": "binary",
        "softmax": "multiclass",
    }
    caveats: ClassVar = {"goss": "samples only after 1 / rate rounds"}
    quantized = False

    def fit(self, data: Data) -> Any:
        lightgbm, s = import_module("lightgbm"), self.settings
        params = {
            "objective": self.objective,
            "alpha": s.huber_delta if s.objective == "huber" else s.quantile_alpha,
            "learning_rate": s.rate,
            "max_depth": s.depth,
            "num_leaves": s.most_leaves,
            "tweedie_variance_power": s.tweedie_power,
            "data_sample_strategy": "goss" if s.goss else "bagging",
            "max_bin": s.bins,
            "lambda_l2": s.l2,
            "min_data_in_leaf": s.min_leaf,
            "min_sum_hessian_in_leaf": s.min_hessian,
            "bagging_fraction": s.subsample,
            "bagging_freq": int(s.subsample < 1.0),
            "feature_fraction": s.feature_fraction,
            "use_quantized_grad": self.quantized,
            "num_threads": self.threads,
            "verbosity": -1,
        }
        if s.rising_columns:
            params["monotone_constraints"] = s.directions(data.X.shape[1])
        if s.objective == "softmax":
            params["num_class"] = data.n_classes
        if s.drop_rate:
            params |= {"boosting": "dart", "drop_rate": s.drop_rate, "skip_drop": 0.5}
            params |= {"xgboost_dart_mode": True, "uniform_drop": True}
        if s.custom:
            params["objective"] = lambda scores, _: squared_error(data.y, scores)
        sizes = data.sizes if s.objective == "lambdarank" else None
        training = lightgbm.Dataset(data.X, data.y, weight=self.weights(data), group=sizes)
        held_out = self.eval_set(data)
        valid_sets = [training.create_valid(*held_out)] if held_out else None
        # Without keep_training_booster it would also write the model as text and read it back.
        return lightgbm.train(params, training, s.trees, valid_sets, keep_training_booster=True)

    def predict(self, model: Any, X: Array) -> Any:
        return model.predict(X, num_threads=self.threads)

    def shape(self, model: Any) -> tuple[int, int]:
        def depth(node: dict[str, Any]) -> int:
            children = [node[side] for side in ("left_child", "right_child") if side in node]
            return 1 + max(map(depth, children), default=-1)

        first_tree = model.dump_model(num_iteration=1)["tree_info"][0]
        return model.current_iteration(), depth(first_tree["tree_structure"])


class QuantizedLightGBM(LightGBM):
    quantized = True


class ScikitLearn(Adapter):
    """Its threads come from OMP_NUM_THREADS. It samples no rows, and columns only by split."""

    distribution = "scikit-learn"
    objectives: ClassVar = {
        "mse": "squared_error",
        "logloss": "log_loss",
        "mae": "absolute_error",
        "quantile": "quantile",
        "poisson": "poisson",
        "softmax": "log_loss",
    }
    abilities = Adapter.abilities - {"subsample", "feature_fraction"}
    caveats: ClassVar = {
        "eval_set": "also scores the training rows every round",
        "categories": "takes a column of more categories than bins as numbers",
    }

    def frame(self, X: Array, data: Data) -> Any:
        levels = np.where(data.levels > self.settings.bins, 0, data.levels)
        return super().frame(X, data._replace(levels=levels))

    def fit(self, data: Data) -> Any:
        ensemble, s = import_module("sklearn.ensemble"), self.settings
        if self.objective == "log_loss":
            model = ensemble.HistGradientBoostingClassifier()
        else:
            model = ensemble.HistGradientBoostingRegressor(quantile=s.quantile_alpha)
        model.set_params(
            loss=self.objective,
            max_iter=s.trees,
            learning_rate=s.rate,
            max_depth=s.depth,
            max_leaf_nodes=s.leaves or None,
            max_bins=s.bins,
            l2_regularization=s.l2,
            min_samples_leaf=s.min_leaf,
            monotonic_cst=s.directions(data.X.shape[1]) if s.rising_columns else None,
            # It scores held-out rows only for early stopping, so its patience outlasts the fit.
            early_stopping=s.eval_set,
            n_iter_no_change=s.trees + 1,
            random_state=0,
        )
        X_val, y_val = self.eval_set(data) or (None, None)
        return model.fit(data.X, data.y, self.weights(data), X_val=X_val, y_val=y_val)

    def predict(self, model: Any, X: Array) -> Any:
        if self.settings.objective == "softmax":
            return model.predict_proba(X)
        binary = self.settings.objective == "logloss"
        return model.predict_proba(X)[:, 1] if binary else model.predict(X)

    def shape(self, model: Any) -> tuple[int, int]:
        return model.n_iter_, int(model._predictors[0][0].get_max_depth())


class CatBoost(Adapter):
    """Symmetric trees, its default, which have no least leaf size. It samples columns by split."""

    distribution = "catboost"
    objectives: ClassVar = {
        "mse": "RMSE",
        "logloss": "Logloss",
        "mae": "MAE",
        "huber": "Huber:delta={0.huber_delta}",
        "quantile": "Quantile:alpha={0.quantile_alpha}",
        "poisson": "Poisson",
        "softmax": "MultiClass",
    }
    abilities = Adapter.abilities - {"feature_fraction", "leafwise"} | {"oblivious"}
    caveats: ClassVar = {"softmax": "grows one tree a round for all classes"}

    def frame(self, X: Array, data: Data) -> Any:
        """It refuses a missing category, so that becomes one more."""
        filled = np.where(np.isnan(X) & (data.levels > 0), data.levels.astype(X.dtype), X)
        return super().frame(filled, data._replace(levels=data.levels + (data.levels > 0)))

    def fit(self, data: Data) -> Any:
        catboost, s = import_module("catboost"), self.settings
        params = {
            "loss_function": self.objective.format(s),
            "iterations": s.trees,
            "learning_rate": s.rate,
            "depth": s.depth,
            "border_count": s.bins - 1,
            "l2_leaf_reg": s.l2,
            "boosting_type": "Plain",
            "bootstrap_type": "No",
            "random_strength": 0,
            "leaf_estimation_iterations": 1,
            "use_best_model": False,
            "thread_count": self.threads,
            "allow_writing_files": False,
            "logging_level": "Silent",
        }
        if not s.eval_set:
            params["metric_period"] = s.trees  # or it scores the training rows every round
        if s.subsample < 1.0:
            params |= {"bootstrap_type": "Bernoulli", "subsample": s.subsample}
        if s.rising_columns:
            directions = s.directions(data.X.shape[1])
            params |= {"monotone_constraints": directions, "model_shrink_rate": 0}
        training = catboost.Pool(
            data.X,
            data.y,
            cat_features=np.flatnonzero(data.levels).tolist() or None,
            weight=self.weights(data),
            thread_count=self.threads,
        )
        return catboost.CatBoost(params).fit(training, eval_set=self.eval_set(data))

    def predict(self, model: Any, X: Array) -> Any:
        scales = {"logloss": "Probability", "softmax": "Probability", "poisson": "Exponent"}
        scale = scales.get(self.settings.objective, "RawFormulaVal")
        predictions = model.predict(X, prediction_type=scale, thread_count=self.threads)
        return predictions[:, 1] if self.settings.objective == "logloss" else predictions

    def shape(self, model: Any) -> tuple[int, int]:
        return model.tree_count_, int(model.get_tree_leaf_counts()[0]).bit_length() - 1


GPU_ABILITIES = frozenset({"gpu"})
PREDICTS_ON_CPU = {"gpu": "predicts a host array, on the CPU"}


def on_card(X: Array) -> Any:
    """A copy of the array that has arrived on the card."""
    return import_module("cupy").asarray(X, blocking=True)


class CudaBonsai(Bonsai):
    abilities = GPU_ABILITIES

    def options(self) -> dict[str, Any]:
        return super().options() | {"backend": "cuda"}

    def batch(self, X: Array) -> Any:
        return on_card(X)


class CudaCppBonsai(CppBonsai):
    abilities = GPU_ABILITIES
    caveats: ClassVar = PREDICTS_ON_CPU
    device = "cuda_"


class CudaHessboost(Hessboost):
    distribution = "hessboost-runtime-cuda"
    abilities = GPU_ABILITIES
    caveats: ClassVar = PREDICTS_ON_CPU

    def params(self, data: Data) -> dict[str, Any]:
        return super().params(data) | {"device": "cuda"}


class FrugalCudaXGBoost(XGBoost):
    """It is given the host array, so that the raw features take no memory on the card."""

    distribution = "xgboost-cu12"
    abilities = GPU_ABILITIES

    def params(self, data: Data) -> dict[str, Any]:
        return super().params(data) | {"device": "cuda"}

    def batch(self, X: Array) -> Any:
        return on_card(X)

    def predict(self, model: Any, X: Array) -> Any:
        """Its predictions end on the host, as everyone's do."""
        return import_module("cupy").asnumpy(model.inplace_predict(X))


class CudaXGBoost(FrugalCudaXGBoost):
    """The table is first copied to the card, so that it is also binned there."""

    def matrix(self, X: Array, y: Array, weights: Array | None, training: Any = None) -> Any:
        return super().matrix(on_card(X), y, weights, training)


ADAPTERS: dict[str, type[Adapter]] = {
    "bonsai": Bonsai,
    "bonsai-mypyc": Mypyc,
    "bonsai-reference": Reference,
    "hessboost": Hessboost,
    "hessboost-quantized": QuantizedHessboost,
    "bonsai-cpp": CppBonsai,
    "lightgbm-quantized": QuantizedLightGBM,
    "lightgbm": LightGBM,
    "xgboost": XGBoost,
    "scikit-learn": ScikitLearn,
    "catboost": CatBoost,
    "bonsai-cuda": CudaBonsai,
    "bonsai-cpp-cuda": CudaCppBonsai,
    "hessboost-cuda": CudaHessboost,
    "xgboost-cuda": CudaXGBoost,
    "xgboost-cuda-frugal": FrugalCudaXGBoost,
}
