"""What XGBoost, LightGBM, CatBoost and scikit-learn call our settings. Only errors use these."""

from typing import Final


def inverted(synonyms: dict[str, str]) -> dict[str, str]:
    """Our name for each of theirs."""
    return {theirs: ours for ours, names in synonyms.items() for theirs in names.split()}


KEYS: Final = inverted(
    {
        "objective.name": "objective loss loss_function",
        "objective.huber_delta": "huber_slope delta",
        "objective.quantile_alpha": "quantile",
        "objective.top_ranks": "lambdarank_truncation_level lambdarank_num_pair_per_sample",
        "booster.dart_drop_rate": "drop_rate rate_drop boosting boosting_type",
        "booster.dart_skip_rate": "skip_drop",
        "booster.n_iters": "n_estimators num_boost_round num_round num_iterations num_trees "
        "iterations max_iter",
        "booster.learning_rate": "eta shrinkage_rate",
        "booster.random_seed": "seed random_state",
        "booster.early_stopping_rounds": "early_stopping_round early_stopping n_iter_no_change",
        "objective.classes": "num_class num_classes class_names classes_count",
        "booster.metrics": "metric eval_metric feval custom_metric scoring",
        "tree.min_data_per_category": "min_data_per_group",
        "tree.category_penalty": "cat_l2 cat_smooth",
        "data.categorical": "categorical_feature categorical_features cat_features",
        "tree.grower": "grow_policy",
        "tree.splitter": "tree_method extra_trees",
        "tree.max_depth": "depth",
        "tree.max_leaves": "num_leaves max_leaf_nodes",
        "tree.vector_leaves": "multi_strategy",
        "tree.node_feature_fraction": "colsample_bynode feature_fraction_bynode max_features",
        "tree.interaction_constraints": "interaction_cst",
        "objective.tweedie_power": "tweedie_variance_power variance_power",
        "tree.min_data_in_leaf": "min_child_samples min_samples_leaf min_data",
        "tree.min_child_hess": "min_child_weight min_sum_hessian_in_leaf",
        "tree.min_gain_to_split": "gamma min_split_loss min_split_gain",
        "tree.lambda_l1": "alpha reg_alpha",
        "tree.lambda_l2": "lambda reg_lambda l2_leaf_reg l2_regularization",
        "tree.feature_fraction": "colsample_bytree sub_feature rsm",
        "tree.monotone_constraints": "monotonic_cst",
        "sampler.name": "sampler sampling_method bootstrap_type data_sample_strategy",
        "sampler.subsample": "bagging_fraction sub_row",
        "bins.max_bin": "max_bins border_count",
    }
)

OBJECTIVES: Final = inverted(
    {
        "mse": "reg:squarederror regression l2 rmse squared_error",
        "logloss": "binary:logistic reg:logistic binary cross_entropy log_loss",
        "mae": "reg:absoluteerror regression_l1 l1 absolute_error",
        "huber": "reg:pseudohubererror",
        "quantile": "reg:quantileerror",
        "poisson": "count:poisson",
        "gamma": "reg:gamma",
        "tweedie": "reg:tweedie",
        "softmax": "multi:softprob multi:softmax multiclass",
        "lambdarank": "rank:ndcg rank:pairwise rank:map rank_xendcg yetirank lambdamart",
    }
)

GROWERS: Final = inverted({"leafwise": "lossguide", "oblivious": "symmetrictree symmetric"})

ARGUMENTS: Final = inverted(
    {"n_threads": "n_threads nthread num_threads n_jobs thread_count", "backend": "backend device"}
)
