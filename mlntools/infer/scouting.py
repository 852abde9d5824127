"""Look for the modes that a sampler's chains have missed, or have shared out by chance.

*Scouts* start from extremes, where the ordered modes are that cooling does not find.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import count

import numpy as np

from mlntools.arrays import Floats, Ints, Mask, random_stream
from mlntools.infer import modes
from mlntools.infer.chain import Chain, Schedule
from mlntools.infer.estimate import Estimate, pooled_r_hat, r_hats
from mlntools.infer.options import MAX_R_HAT, InferenceOptions
from mlntools.infer.target import Target
from mlntools.infer.tempering import Ladder
from mlntools.parallel import map_threads
from mlntools.progress import report

_MAX_SCOUTS, _WITNESSES = 8, 8
_FIRST_STREAM = 1 << 32
_VISIT_STEPS = 16
_FAR = 1.25  # a pooled R-hat that chance does not reach


@dataclass
class Scouting:
    """Corrects the `estimate` of some `chains`, or raises its R-hats."""

    target: Target
    solution: Mask
    chains: list[Chain]
    estimate: Estimate
    options: InferenceOptions

    def __post_init__(self) -> None:
        self._streams: Iterator[int] = count(_FIRST_STREAM)

    def search(self, components: Ints, samples: int) -> Mask:
        """Returns which components have their answer from weighed modes."""
        report("Looking for other modes")
        values = list(range(np.clip(np.diff(self.target.problem.variable_start).max(), 2, _MAX_SCOUTS)))
        scouts, weighed = self._settled(components, values), np.zeros(len(components), bool)
        for index, component in enumerate(components.tolist()):
            atoms = self.target.components.span(component)
            far = {
                chain: value
                for value, (chain, chances) in zip(values, scouts, strict=True)
                if pooled_r_hat(chances[atoms], self.estimate.probabilities[atoms]) > _FAR
            }
            if far or self.estimate.r_hats[atoms].max() > MAX_R_HAT:
                weighed[index] = self._weigh(component, samples, far)
        return weighed

    def _settled(self, components: Ints, values: list[int] | list[None]) -> list[tuple[Chain, Floats]]:
        """New chains from these extremes, or cooled from random worlds; and their last probabilities."""
        sweeps = Schedule(components, np.zeros(len(components)), False, 2, 2)

        def settle(start: tuple[int | None, int]) -> tuple[Chain, Floats]:
            chain = Chain.near(self.target, self.solution, start[0], self.options.seed, start[1])
            for beta in np.append(np.geomspace(0.05, 1, 12) if start[0] is None else [], np.ones(4)):
                tally = chain.run(sweeps, Ladder.of(np.full((len(components), 1), beta)))
            return chain, tally.sums / sweeps.samples

        return map_threads(settle, zip(values, self._streams, strict=False))

    def _weigh(self, component: int, samples: int, scouts: dict[Chain, int]) -> bool:
        estimate, atoms = self.estimate, self.target.components.span(component)
        visit = partial(modes.visit, component=component, slicing=self.options.method == "mcsat")

        def new_visits(values: list[int] | list[None]) -> list[modes.Visit]:
            chains = [chain for chain, _ in self._settled(np.array([component]), values)]
            return visit(chains, steps=_VISIT_STEPS) if chains else []

        visits = visit([*self.chains, *scouts], steps=_VISIT_STEPS)
        found = modes.modes_among(visits)
        rivals = [each for mode in found if mode[0].chain in scouts for each in mode]
        if not rivals and len(found) == 1 and len(found[0]) >= len(self.chains):
            return False
        # Twins must confirm what scouts have found, and witnesses that no other mode is common.
        visits += new_visits([scouts[each.chain] for each in visits if each.chain in scouts])
        if len(found) > 1 and sum(len(mode) == 1 for mode in found) < len(self.chains):
            visits += new_visits([None] * _WITNESSES)
        if modes.are_confirmed(found := modes.modes_among(visits)):
            chains = [each.chain for mode in found for each in mode]
            steps = max(samples * len(self.chains) // len(chains), _VISIT_STEPS)
            if modes.are_confirmed(found := modes.modes_among(visit(chains, steps=steps))):
                mean, errors, between = modes.combined(found, random_stream(self.options.seed))
                estimate.probabilities[atoms], estimate.errors[atoms], estimate.weighed = mean, errors, True
                estimate.r_hats[atoms] = r_hats(mean, between + 4 * errors**2)
                return True
        means = np.array([estimate.probabilities[atoms], *(each.means for each in rivals)])
        estimate.r_hats[atoms] = np.maximum(estimate.r_hats[atoms], r_hats(means.mean(axis=0), means.var(axis=0)))
        return False
