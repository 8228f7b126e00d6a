"""The settings of the continuous models' priors."""

from dataclasses import dataclass

from cdmirt.data.errors import InputError
from cdmirt.models.records import Stored

_KEYS = """slope_mean slope_sd split_sd intercept_sd guess_mode guess_sd latent_sd
determinant_weight passage_mean passage_sd"""


@dataclass(frozen=True)
class Prior(Stored, kind="prior", keys={key: key for key in _KEYS.split()}):
    """Weak priors that keep estimates finite on small samples. A fit is the posterior mode.

    The fit maximises ``loglik + log(normal priors) + determinant_weight * log det(cov)``.

    Parameters
    ----------
    slope_mean, slope_sd, intercept_sd : float
        Of the normal priors on slopes, and on intercepts around 0.
    split_sd : float
        Of an item's slopes around their own mean, which close skills leave loose; and likewise of
        the slopes on one passage's effect.
    guess_mode, guess_sd : float
        The logit of guessing is normal around ``logit(guess_mode)``.
    latent_sd : float
        Of the latent means and the covariance's Cholesky entries, around 0.
    determinant_weight : float
        Keeps the covariance from being singular.
    passage_mean, passage_sd : float
        Of the normal prior on an item's slope on its passage's effect.

    References
    ----------
    Mislevy (1986). Bayes modal estimation in item response models. Psychometrika, 51.

    Examples
    --------
    >>> import cdmirt as cm
    >>> cm.M2PL(prior=cm.Prior(slope_sd=2.0)).prior.slope_sd
    2.0
    """

    slope_mean: float = 1.0
    slope_sd: float = 1.0
    split_sd: float = 0.5
    intercept_sd: float = 5.0
    guess_mode: float = 0.2
    guess_sd: float = 1.0
    latent_sd: float = 5.0
    determinant_weight: float = 0.5
    passage_mean: float = 0.5
    passage_sd: float = 1.0

    def __post_init__(self) -> None:
        spreads = (self.slope_sd, self.split_sd, self.intercept_sd, self.guess_sd, self.latent_sd)
        positive = min(*spreads, self.passage_sd) > 0
        if not (positive and 0 < self.guess_mode < 1 and self.determinant_weight >= 0):
            raise InputError(
                "A prior needs positive standard deviations, a guess_mode between 0 and 1 "
                "and a determinant_weight of at least 0."
            )
