"""A small neural network from one part's scores to the other's, trained with Optax."""

from itertools import pairwise
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array, lax

from sepgpu.parts.kernels.scope import program

HIDDEN = (32, 32)
ROUNDS, STEPS, BATCH = 40, 15, 64  # the validation rows are consulted after each round of steps
LEARNING_RATE, WEIGHT_DECAY = 1e-2, 1.0

Layers = list[tuple[Any, Any]]


def initial(k: int, random: np.random.Generator) -> Layers:
    """Random layers whose output is zero."""
    shapes = list(pairwise((k, *HIDDEN, k)))
    slopes = [random.standard_normal(shape, np.float32) / shape[0] ** 0.5 for shape in shapes]
    slopes[-1] *= 0
    return [(slope, np.zeros(slope.shape[1], np.float32)) for slope in slopes]


@program()
def evaluate(layers: Layers, rows: Array) -> Array:
    return _forward(layers, rows.astype(jnp.float32))


def _forward(layers: Layers, rows: Array) -> Array:
    for slope, bias in layers[:-1]:
        rows = jax.nn.gelu(rows @ slope + bias)
    return rows @ layers[-1][0] + layers[-1][1]


@program()
def train(
    layers: Layers, rows: Array, targets: Array, importance: Array, batches: Array, checks: Array
) -> Layers:
    """The layers, from among the rounds and the start, that do best on the rows `checks`.

    `batches`, (ROUNDS, STEPS, BATCH), are rows to learn from. `importance` weighs the outputs.
    """
    schedule = optax.cosine_decay_schedule(LEARNING_RATE, ROUNDS * STEPS)
    optimiser = optax.adamw(schedule, weight_decay=WEIGHT_DECAY)

    def loss(layers: Layers, chosen: Array) -> Array:
        return jnp.mean((_forward(layers, rows[chosen]) - targets[chosen]) ** 2 @ importance)

    def step(state: Any, chosen: Array) -> tuple[Any, None]:
        layers, moments = state
        updates, moments = optimiser.update(jax.grad(loss)(layers, chosen), moments, layers)
        return (optax.apply_updates(layers, updates), moments), None

    def round_(carry: Any, chosen: Array) -> tuple[Any, None]:
        state, best = carry
        state, _ = lax.scan(step, state, chosen)
        latest = (loss(state[0], checks), state[0])
        return (
            state,
            jax.tree.map(lambda *ab: jnp.where(latest[0] < best[0], *ab), latest, best),
        ), None

    start = (layers, optimiser.init(layers)), (loss(layers, checks), layers)
    (_, (_, best)), _ = lax.scan(round_, start, batches)
    return best
