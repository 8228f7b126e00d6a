"""The sizes past which input is refused, before memory is set aside for it."""

from cdmirt.data.errors import InputError
from cdmirt.data.responses import Responses


def check_support(n_params: int, data: Responses, model_name: str) -> None:
    """Refuse a model with more parameters than there are responses to estimate them from."""
    responses = int(data.observed.sum())
    if n_params > responses:
        raise InputError(
            f"{model_name} has {n_params:,} parameters, more than the data can support: "
            f"{len(data.persons):,} persons gave {responses:,} responses. "
            "Use fewer skills, a simpler model or more persons."
        )
