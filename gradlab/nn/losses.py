"""The losses. Each is one op, averaged over its examples, with a rule that is worth knowing."""

import math

import numpy as np

from gradlab.arrays import HOST_TYPES, Array
from gradlab.engine.apply import apply, apply_alike
from gradlab.engine.define import op, public
from gradlab.engine.tensor import Tensor, TensorLike
from gradlab.engine.tensor.convert import as_operands, as_tensor, as_tensor_like, whole_array
from gradlab.engine.tensor.devices import CPU
from gradlab.engine.tensor.dtypes import REAL_FRACTIONS
from gradlab.engine.tensor.shapes import require_same_shape
from gradlab.errors import ShapeError, with_code
from gradlab.ops.activation import log_softmax_op, sigmoid, softmax_op
from gradlab.ops.comparison import as_labels, labels_below, matches

_ONE_EACH = "Broadcasting would pair each with every other. Reshape one of them to match."

# What each formula divides by.
_PER_PREDICTION = {"count": "predictions.size"}
_PER_LOGIT = {"count": "logits.size"}
_PER_ROW = {"count": "prod(logits.shape[:-1])", "classes": "logits.shape[-1]"}


@op(domain=REAL_FRACTIONS, roles=["loss", "average"])
def _mse(predictions: Array, targets: Array) -> Array:
    errors = predictions - targets
    return (errors * errors).sum() / errors.size


@_mse.rule("predictions", "upstream * 2 * (predictions - targets) / count", numbers=_PER_PREDICTION)
def _mse_predictions(upstream: Array, result: Array, predictions: Array, targets: Array) -> Array:
    return (predictions - targets) * (upstream * 2 / predictions.size)


@_mse.rule("targets", "upstream * 2 * (targets - predictions) / count", numbers=_PER_PREDICTION)
def _mse_targets(upstream: Array, result: Array, predictions: Array, targets: Array) -> Array:
    return (targets - predictions) * (upstream * 2 / predictions.size)


@public()
def mse(predictions: TensorLike, targets: TensorLike) -> Tensor:
    """The mean squared error. There is one target for each prediction, or one for all."""
    return apply(_mse, *_paired("mse", predictions, targets))


def _paired(op_name: str, outputs: TensorLike, wanted: TensorLike) -> list[Tensor]:
    pair = as_operands((outputs, wanted))
    if pair[1].shape:
        shapes = [tensor.shape for tensor in pair]
        try:
            require_same_shape(op_name, shapes, _ONE_EACH)
        except ShapeError as error:
            raise with_code(error, "loss-shapes", shapes=shapes) from None
    return pair


def _examples(logits: Array) -> int:
    return math.prod(logits.shape[:-1])


def _log_chances(logits: Array) -> Array:
    return apply_alike(log_softmax_op, logits, axis=(logits.ndim - 1,))


def _chances(logits: Array) -> Array:
    return apply_alike(softmax_op, logits, axis=(logits.ndim - 1,))


@op(domain=REAL_FRACTIONS, selectors={"labels": whole_array}, roles=["loss", "takes scores"])
def _cross_entropy(logits: Array, labels: Array) -> Array:
    is_right = matches(labels, logits.shape[-1])
    log_chances = log_softmax_op.kernel(logits, axis=-1)
    loss = -np.where(is_right, log_chances, 0).sum() / _examples(logits)
    are_classes = np.count_nonzero(is_right) == labels.size
    if not isinstance(labels, HOST_TYPES):
        # On a GPU a label that is no class cannot raise without a wait, so it spoils the loss.
        return np.where(are_classes, loss, math.nan)
    if not are_classes:
        labels_below(labels, logits.shape[-1])
    return loss


@_cross_entropy.rule(
    "logits", "upstream * (softmax(logits) - one_hot(labels, classes)) / count", numbers=_PER_ROW
)
def _cross_entropy_logits(upstream: Array, result: Array, logits: Array, labels: Array) -> Array:
    return (_chances(logits) - matches(labels, logits.shape[-1])) * (upstream / _examples(logits))


@op(domain=REAL_FRACTIONS, roles=["loss", "takes scores"])
def _soft_cross_entropy(logits: Array, labels: Array) -> Array:
    # A class that is not wanted costs nothing, even if its logit is -inf.
    return -(labels * np.where(labels == 0, 0, _log_chances(logits))).sum() / _examples(logits)


@_soft_cross_entropy.rule(
    "logits",
    "upstream * (softmax(logits) * sum(labels, -1, keepdims=True) - labels) / count",
    numbers=_PER_ROW,
)
def _soft_logits(upstream: Array, result: Array, logits: Array, labels: Array) -> Array:
    weighted = _chances(logits) * labels.sum(axis=-1, keepdims=True)
    return (weighted - labels) * (upstream / _examples(logits))


@_soft_cross_entropy.rule("labels", "-upstream * log_softmax(logits) / count", numbers=_PER_ROW)
def _soft_labels(upstream: Array, result: Array, logits: Array, labels: Array) -> Array:
    return -_log_chances(logits) * (upstream / _examples(logits))


@public()
def cross_entropy(logits: TensorLike, labels: TensorLike) -> Tensor:
    """The mean of -log(the chance given to the right class), from scores before any softmax.

    The classes lie along the last axis. `labels` holds a class number for each example, or, with
    the shape of the logits, the chance that each class should get.
    """
    logits = as_tensor(logits)
    scores = logits.shape
    if not scores:
        raise ShapeError("cross_entropy needs a score for each class, and got one number.")
    shaped = labels if isinstance(labels, Tensor | np.ndarray) else as_tensor(labels, device=CPU)
    shape = shaped.shape
    if shape == scores and shape[-1] > 1:
        return apply(_soft_cross_entropy, logits, as_tensor_like(labels, logits))
    if shape != scores[:-1]:
        advice = f"Logits of the shape {scores} need one class number for each of their rows."
        require_same_shape("cross_entropy", [scores[:-1], shape], advice)
    return apply(_cross_entropy, logits, as_labels(labels, scores[-1], logits.device))


@op(domain=REAL_FRACTIONS, roles=["loss"])
def _binary_cross_entropy(logits: Array, labels: Array) -> Array:
    # softplus(logits) - logits * labels, arranged to keep its digits when the logits are large.
    costs = np.maximum(logits, 0) - logits * labels + np.log1p(np.exp(-abs(logits)))
    return costs.sum() / costs.size


@_binary_cross_entropy.rule(
    "logits", "upstream * (sigmoid(logits) - labels) / count", numbers=_PER_LOGIT
)
def _binary_logits(upstream: Array, result: Array, logits: Array, labels: Array) -> Array:
    return (apply_alike(sigmoid.op, logits) - labels) * (upstream / logits.size)


@_binary_cross_entropy.rule("labels", "-upstream * logits / count", numbers=_PER_LOGIT)
def _binary_labels(upstream: Array, result: Array, logits: Array, labels: Array) -> Array:
    return -logits * (upstream / logits.size)


@public()
def binary_cross_entropy(logits: TensorLike, labels: TensorLike) -> Tensor:
    """The mean loss for yes-or-no labels (1 or 0), from scores before any sigmoid."""
    return apply(_binary_cross_entropy, *_paired("binary_cross_entropy", logits, labels))
