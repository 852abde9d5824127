"""Learn the weights of a model: run an optimiser within its limits, and keep what it has reached."""

import time
import zlib
from collections.abc import Callable, Collection, Sequence
from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from mlntools.arrays import Floats
from mlntools.errors import Interrupted, MlnError
from mlntools.ground.memory import limited_to
from mlntools.logic.database import Database
from mlntools.logic.model import Model
from mlntools.progress import report
from mlntools.weights.checkpoint import Checkpoint
from mlntools.weights.likelihood import ConditionalLikelihood, Memory
from mlntools.weights.newton import Step
from mlntools.weights.optimisers import discriminative, generative
from mlntools.weights.options import WeightOptions
from mlntools.weights.training import Training


class Learned(NamedTuple):
    """A learned model, and a line on how learning ended."""

    model: Model
    summary: str
    converged: bool


class Iteration(NamedTuple):
    """What an observer is told. `seconds` leaves out the time that the observer itself has taken."""

    number: int
    seconds: float
    gradient_norm: float
    checkpoint: Callable[[], Checkpoint]


Observer = Callable[[Iteration], None]


def learn_weights(
    model: Model,
    databases: Sequence[Database],
    targets: Collection[str],
    options: WeightOptions,
    *,
    resume: Checkpoint | None = None,
    observer: Observer | None = None,
) -> Learned:
    """Ctrl-C raises `Interrupted`, with the last accepted weights."""
    started = time.monotonic()
    if not targets and not options.generative:
        raise MlnError("discriminative learning needs the predicates to predict: name them with -ne, or use -g")
    training = Training(model, databases, add_units=options.add_unit_clauses, prior_mean=options.prior_mean)
    memory = _recalled(training, targets, options, resume)
    with limited_to(options.memory_limit):
        if options.generative:
            steps, limit = generative(training, targets, options, memory)
        else:
            objective = ConditionalLikelihood(training.universe, training.patterns, targets, options)
            steps, limit = discriminative(objective, training.prior(options.width), memory)
        last: Step | None = None
        try:
            for step in steps:
                if not np.isfinite(step.weights).all():
                    raise MlnError("the weights diverge; lower -dLearningRate or -dMomentum")
                last, memory["iteration"] = step, int(memory.get("iteration", 0)) + 1
                memory["preliminary"] = int(memory.get("preliminary", 0)) + step.is_preliminary
                report("Learning weights", memory["iteration"], detail=f"gradient {step.gradient_norm:.3g}")
                seconds = time.monotonic() - started
                if observer:
                    checkpoint = partial(_checkpoint, training, step.weights, memory)
                    observer(Iteration(memory["iteration"], seconds, step.gradient_norm, checkpoint))
                    started = time.monotonic() - seconds
                late = options.time_limit is not None and seconds > options.time_limit
                if late or step.verdict or memory["iteration"] - memory["preliminary"] >= limit:
                    break
        except KeyboardInterrupt:
            if last is None:
                raise
            raise Interrupted(
                Learned(training.learned(last.weights), "Interrupted: the weights have not converged.", False)
            ) from None
    assert last is not None
    count = f"{memory['iteration']} iteration{'s' * (memory['iteration'] != 1)}"
    unfinished = f"Not converged after {count}: {last.verdict or f'the gradient is still {last.gradient_norm:.3g}'}."
    summary = f"Converged in {count}, {last.verdict}." if last.converged else unfinished
    return Learned(training.learned(last.weights), summary, last.converged)


def _checkpoint(training: Training, weights: Floats, memory: Memory) -> Checkpoint:
    return Checkpoint(training.learned(weights), deepcopy(memory))


def _recalled(
    training: Training, targets: Collection[str], options: WeightOptions, resume: Checkpoint | None
) -> Memory:
    """The memory of a checkpoint counts only if the job is the same; its weights count in any case."""
    job = zlib.crc32(repr((sorted(targets), replace(options, iterations=None, time_limit=None))).encode())
    job = zlib.crc32(training.parameters.means.tobytes(), job)
    for database in training.universe.databases:
        for facts in database.facts.values():
            job = zlib.crc32(facts.arguments.tobytes() + facts.values.tobytes(), job)
    if resume is None:
        return {"job": job}
    weights = training.parameters.weights_in(resume.model)
    if weights is None:
        raise MlnError("the checkpoint has other formulas than this model and these data give")
    return dict(resume.memory) if resume.memory.get("job") == job else {"job": job, "weights": training.padded(weights)}
