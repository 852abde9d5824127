"""Diagonal Newton and (preconditioned) scaled conjugate gradient, after Lowd and Domingos (2007).

They differ only in their direction. The step along it comes from d'Hd, damped by a lambda that works as a
trust region. The likelihood cannot be evaluated, but as it is convex, the gradient after a step bounds its gain.
"""

from collections.abc import Iterator

import numpy as np

from mlntools.arrays import Floats
from mlntools.weights.likelihood import ConditionalLikelihood, Estimate, Memory, chain_states
from mlntools.weights.newton import Step
from mlntools.weights.prior import Prior

_TOLERANCE = 1e-5
_STALLED, _NEAR = 0.03, 0.1  # the share of Newton's step that the trust region leaves; nats
_SAMPLES = 128
_MAX_SAMPLING_WORK = 5e6  # for one estimate, unless that buys fewer than twice the usual samples


def _direction(method: str, estimate: Estimate, memory: Memory) -> Floats:
    gradient, scale = estimate.gradient, 1.0 if method == "scg" else estimate.diagonal()
    direction = -gradient / scale
    if method != "dn" and "gradient" in memory and (size := memory["gradient"] @ (memory["gradient"] / scale)):
        conjugate = direction + gradient @ ((gradient - memory["gradient"]) / scale) / size * memory["direction"]
        return conjugate if conjugate @ gradient < 0 else direction
    return direction


def trust_region(objective: ConditionalLikelihood, prior: Prior, memory: Memory, method: str = "") -> Iterator[Step]:
    options = objective.options
    least = options.samples or _SAMPLES
    while True:
        damping, samples = float(memory.get("damping", options.damping)), int(memory.get("samples", least))
        weights = memory["weights"] + memory.get("step", 0.0)
        chains, is_stuck = chain_states(memory), False
        estimate = objective.estimate(weights, prior, samples, memory)
        if "step" in memory:
            ratio = estimate.gradient @ memory["step"] / memory["predicted"]
            damping = min(damping / 2 if ratio > 0.75 else damping * 4 if ratio < 0 else damping, options.max_damping)
            if ratio < 0:  # the step may have lost, or noise may hide its gain: go back, and look harder
                more = samples < 2 * least or 2 * estimate.draws.work < _MAX_SAMPLING_WORK
                samples, weights, is_stuck = samples * (1 + more), memory["weights"], not more
                memory |= chains
                del memory["gradient"]
                estimate = objective.estimate(weights, prior, samples, memory)
        gradient, direction = estimate.gradient, _direction(method or options.method, estimate, memory)
        slope, bend, norm = gradient @ direction, estimate.along(direction), float(np.linalg.norm(gradient))
        memory |= {"weights": weights, "damping": damping, "samples": samples}
        if not slope or slope**2 / bend < (options.tolerance or _TOLERANCE):
            yield Step(weights, norm, "no step can gain more", True)
            return
        length = -slope / (bend + damping * direction @ direction)
        if is_stuck and not options.tolerance and -length * slope < _STALLED * slope**2 / bend < _STALLED * _NEAR:
            yield Step(weights, norm, "sampling noise hides what is left to gain", True)
            return
        predicted = length * slope + length**2 * bend / 2
        memory |= {"step": length * direction, "predicted": predicted, "gradient": gradient, "direction": direction}
        yield Step(weights, norm)
