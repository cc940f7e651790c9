"""Around an op's kernel: bringing its inputs to one dtype, and explaining why it failed."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from gradlab.arrays import Array, DType, Shape
from gradlab.engine.context import current
from gradlab.engine.op import Op
from gradlab.engine.tensor.devices import require_one_device
from gradlab.engine.tensor.dtypes import FLOAT32, FLOAT64, UNCONVERTED, common_dtype
from gradlab.engine.tensor.lineage import floats_behind
from gradlab.engine.tensor.shapes import broadcast_shape
from gradlab.engine.tensor.tensor import Tensor
from gradlab.errors import GradlabError, InvalidIndexError, InvalidValueError


def checked_arrays(op: Op, inputs: Sequence[Tensor], params: Mapping[str, Any]) -> list[Array]:
    """The arrays for an op's kernel: of one dtype, on one device, and within any size limit."""
    arrays = [tensor._data for tensor in inputs]
    if not _need_nothing(op, arrays):
        arrays = kernel_inputs(op, arrays, floats_behind(inputs))
    if len(arrays) > 1 and op.domain is not UNCONVERTED:
        require_one_device(op.name, arrays)
    size_check = current.get().size_check
    if size_check and (shape := _result_shape(op, arrays, params)) is not None:
        size_check(shape)
    return arrays


def kernel_inputs(op: Op, arrays: list[Array], fractions: DType = FLOAT32) -> list[Array]:
    """Bring an op's inputs to one dtype, apart from those that only select cells.

    `fractions` is that dtype where the op needs floats and is given none, as in a mask's mean.
    """
    if op.domain is UNCONVERTED:
        return arrays
    converters = selectors_of(op, len(arrays))
    dtype = _working_dtype(op, tuple([array.dtype for array in arrays]), fractions)
    pairs = zip(arrays, converters, strict=True)
    return [convert(array) if convert else _in_dtype(array, dtype) for array, convert in pairs]


@functools.lru_cache(maxsize=256)
def selectors_of(op: Op, count: int) -> list[Callable[[Array], Array] | None]:
    """For each of so many inputs, its converter if it only selects cells."""
    return [op.selectors.get(op.input_name(position)) for position in range(count)]


@functools.lru_cache(maxsize=256)
def _working_dtype(op: Op, dtypes: tuple[DType, ...], fractions: DType) -> DType:
    pairs = zip(dtypes, selectors_of(op, len(dtypes)), strict=True)
    given = [dtype for dtype, selects in pairs if not selects]
    dtype = common_dtype(op.name, op.domain, given)
    return fractions if dtype == FLOAT32 and FLOAT32 not in given else dtype


def _in_dtype(array: Array, dtype: DType) -> Array:
    return array if array.dtype == dtype else array.astype(dtype)


def _need_nothing(op: Op, arrays: list[Array]) -> bool:
    """The usual case: floats of one dtype, none of which only selects."""
    dtype = arrays[0].dtype
    if (dtype is not FLOAT32 and dtype is not FLOAT64) or op.first_selector < len(arrays):
        return False
    return len(arrays) == 1 or [array.dtype for array in arrays].count(dtype) == len(arrays)


def _result_shape(op: Op, arrays: Sequence[Array], params: Mapping[str, Any]) -> Shape | None:
    """None for an op whose result is never larger than its inputs."""
    shapes = [array.shape for array in arrays]
    if op.result_shape:
        return op.result_shape(*shapes, **params)
    return broadcast_shape(op.name, shapes) if op.pattern == "cellwise" else None


def explained(
    error: Exception, op: Op, arrays: Sequence[Array], params: Mapping[str, Any]
) -> GradlabError:
    """Shapes are checked only once a kernel has failed, so that correct code pays nothing."""
    if isinstance(error, GradlabError):
        return error
    try:
        _result_shape(op, arrays, params)
    except GradlabError as explanation:
        return explanation
    shapes = " and ".join(str(array.shape) for array in arrays)
    kind = InvalidIndexError if isinstance(error, IndexError) else InvalidValueError
    return kind(f"{op.name} cannot work on {shapes}: {str(error).strip().rstrip('.')}.")
