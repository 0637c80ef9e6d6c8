"""Settings that the reference defines and a compiled backend has no kernels for."""

from bonsai.reference.params import SUPPLIED, Params


def refuse_unported(params: Params, backend: str) -> None:
    """Name the setting."""
    if params.objective in SUPPLIED or params.dart_drop_rate:
        key = "booster.dart_drop_rate" if params.dart_drop_rate else "objective.name"
        raise ValueError(f"the {backend} backend does not have this {key}; pass another backend")
