"""From a task and its weights to what the samplers need."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mlntools.arrays import Floats, Mask
from mlntools.ground.conditions import open_literals
from mlntools.ground.counts import cost
from mlntools.ground.grounding import estimated_size
from mlntools.ground.lazy import LazyClauses, lazy_clauses, load_state
from mlntools.ground.network import true_counts
from mlntools.ground.world import World
from mlntools.infer.problem import Components, Problem
from mlntools.infer.reduction import Reduction
from mlntools.infer.regions import Regions, mentions, regions_of
from mlntools.infer.state import Links
from mlntools.infer.task import Task


class Target(NamedTuple):
    """The distribution to sample, and the ways to move in it.

    `lazy_pull` is about the weight of each atom's unstored clauses, `lazy_hard` whether any is hard, and
    `lazy_score` what they add to the score of some atoms' values in a world.
    """

    problem: Problem
    components: Components
    regions: Regions
    links: Links
    lazy: LazyClauses | None = None
    lazy_pull: Floats | float = 0.0
    lazy_hard: bool = False
    lazy_score: Callable[[Mask, slice], float] | None = None

    def score(self, world: Mask, component: int) -> float:
        """That of one component, up to a constant. The world must satisfy the hard clauses."""
        problem, atoms = self.problem, self.components.span(component)
        first, end = self.components.clauses[component : component + 2]
        is_false = true_counts(problem.start[first : end + 1], problem.literals, world) == 0
        stored = problem.bias[atoms] @ world[atoms] - problem.weights[first:end][is_false].sum()
        return float(stored) + (self.lazy_score(world, atoms) if self.lazy_score else 0.0)

    def heaviest(self) -> Floats:
        """For each component, the largest size of a weight that may link its atoms."""
        weights, start = self.problem.weights, self.components.clauses
        heaviest = np.full(self.components.number, abs(self.lazy.weights).max() if self.lazy else 0.0)
        if len(filled := np.flatnonzero(np.diff(start))):
            highest, lowest = (extreme.reduceat(weights, start[filled]) for extreme in (np.maximum, np.minimum))
            heaviest[filled] = np.max([heaviest[filled], highest, -lowest], axis=0)
        return heaviest


def stored_target(world: World, reduction: Reduction, problem: Problem) -> Target:
    none = np.zeros(len(problem.bias), np.int64)
    regions = regions_of(problem, reduction.components, mentions(world)[reduction.sources], none, none > 0)
    return Target(problem, reduction.components, regions, Links.of(problem))


def task_target(task: Task, reduction: Reduction, problem: Problem, weights: Floats, solution: Mask) -> Target:
    """`solution` is a world of the task that satisfies the hard clauses."""
    if not task.lazy:
        return stored_target(task.world, reduction, problem)
    world, sources = task.world, reduction.sources
    degrees, pull = np.zeros((2, world.atom_count))
    for pattern in task.lazy:
        size = estimated_size(pattern, world)
        for literal in open_literals(pattern, world):
            degree = size / len(world.unknown[literal.predicate])
            degrees[world.atoms(literal.predicate)] += degree
            pull[world.atoms(literal.predicate)] += degree * abs(pattern.term_weights(weights)).max()
    hard = task.lazy_atoms([pattern for pattern in task.lazy if pattern.hard])
    constants = mentions(world)[sources]
    regions = regions_of(problem, reduction.components, constants, degrees[sources].astype(np.int64), hard[sources])
    lazy = lazy_clauses(task.lazy, world, weights)
    load_state(lazy, solution)
    lazy, links = lazy._replace(numbers=sources), Links.of(problem)

    def score(values: Mask, atoms: slice) -> float:
        state = reduction.world(solution)
        state[atoms] = values[atoms]
        return -cost(task.lazy, world.completed(reduction.atom_values(state) > 0.5), weights)[0]

    return Target(problem, reduction.components, regions, links, lazy, pull[sources], bool(hard.any()), score)
