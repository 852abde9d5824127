"""Choose the prior's width by the pseudo-likelihood of held-out data."""

from functools import partial

import numpy as np

from mlntools.arrays import Floats, Ints, random_stream
from mlntools.errors import MlnError
from mlntools.parallel import map_tasks
from mlntools.progress import note, report
from mlntools.weights.newton import minimum
from mlntools.weights.prior import Prior
from mlntools.weights.pseudolikelihood import PseudoLikelihood

_FOLDS = 5
_WIDTHS = 0.01 * 2 ** np.arange(0, 14.1, 1.0)
_PATIENCE = 2


def tuned_width(objective: PseudoLikelihood, prior: Prior, databases: Ints, seed: int) -> float:
    """Hold out whole databases if there are several, and random sites if not."""
    if len(databases) < _FOLDS:
        raise MlnError(f"--tune-prior needs at least {_FOLDS} atoms to hold out")
    folds = np.unique(databases, return_inverse=True)[1] % _FOLDS
    if not folds.any():
        folds = random_stream(seed).permutation(len(folds)) % _FOLDS
    splits = [
        (objective.of_sites(folds != k).collapsed(), objective.of_sites(folds == k)) for k in range(folds.max() + 1)
    ]
    weights, losses = [prior.means] * len(splits), list[float]()
    for width in _WIDTHS:  # from narrow to wide, where each fit is a good start for the next
        report("Tuning the prior", len(losses), detail=f"width {width:g}")
        results = list(
            map_tasks(partial(_held_out_loss, prior._replace(width=width)), zip(splits, weights, strict=True))
        )
        weights = [fitted for fitted, _ in results]
        losses.append(sum(loss for _, loss in results))
        if len(losses) - 1 - np.argmin(losses) >= _PATIENCE:
            break
    best = float(_WIDTHS[np.argmin(losses)])
    note(f"Held-out data favour a prior width of {best:g} (-priorStdDev {best:g}).")
    return best


def _held_out_loss(
    prior: Prior, task: tuple[tuple[PseudoLikelihood, PseudoLikelihood], Floats]
) -> tuple[Floats, float]:
    (train, test), weights = task
    weights = minimum(train, prior, weights, 1e-4)
    return weights, test.loss(weights)[0]
