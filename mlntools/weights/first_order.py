"""The voted perceptron and contrastive divergence: gradient steps at a fixed rate.

The perceptron takes its counts from the best world, and returns the mean of all its weights. Contrastive
divergence takes them from a few samples, and returns the last. The per-weight variants divide the rate by
each clause's true groundings in the data.
"""

from collections.abc import Iterator

import numpy as np

from mlntools.weights.likelihood import ConditionalLikelihood, Memory
from mlntools.weights.newton import Step
from mlntools.weights.prior import Prior

_SAMPLES = 6


def descend(objective: ConditionalLikelihood, prior: Prior, memory: Memory) -> Iterator[Step]:
    options = objective.options
    votes = options.method.startswith("vp")
    rates = options.learning_rate / (np.maximum(abs(objective.data_counts), 1) if options.method.endswith("-pw") else 1)
    rates = np.minimum(rates, 1 / prior.precision)  # beyond this the prior alone makes the weights diverge
    while True:
        weights = memory["weights"]
        if votes:
            gradient = objective.best_world_gradient(weights, prior, memory)
        else:
            gradient = objective.estimate(weights, prior, options.samples or _SAMPLES, memory).gradient
        memory["step"] = options.momentum * memory.get("step", 0.0) - rates * gradient
        memory["weights"] = weights + memory["step"]
        memory["votes"], memory["sum"] = memory.get("votes", 0) + 1, memory.get("sum", 0.0) + memory["weights"]
        yield Step(memory["sum"] / memory["votes"] if votes else memory["weights"], float(np.linalg.norm(gradient)))
