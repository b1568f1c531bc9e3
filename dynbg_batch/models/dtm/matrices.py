"""Arrays whose elements are vectors, so that kernels index, slice and transpose sixteen matrices as one."""

from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array

from dynbg_batch.models.lanes import LANES, _floats

Matrix = Any  # a two-dimensional array of vectors, inside a kernel
Block = Any  # a one-dimensional, contiguous one, to be cut into matrices

_VECTOR_BYTES = 4 * LANES


def _array_type(dimensions: int) -> Any:
    """Always of any layout: numba compiles a function again for each layout that it is given."""
    return types.Array(_floats, dimensions, "A", aligned=False)


def _view(context: Any, builder: Any, data: Any, shape: list[Any], strides: list[Any]) -> Any:
    view = context.make_array(_array_type(len(shape)))(context, builder)
    data = builder.bitcast(data, view.data.type)
    populate_array(view, data=data, shape=shape, strides=strides, itemsize=_VECTOR_BYTES, meminfo=None)
    return view._getvalue()


@intrinsic
def vectors(typing: Any, array: Any) -> Any:
    """A view of a float32 array whose last axis, of sixteen contiguous lanes, becomes the element."""

    def lower(context: Any, builder: Any, call: Any, values: Any) -> Any:
        floats = context.make_array(array)(context, builder, values[0])
        shape, strides = (cgutils.unpack_tuple(builder, part)[:-1] for part in (floats.shape, floats.strides))
        return _view(context, builder, floats.data, shape, strides)

    return (_array_type(array.ndim - 1)(array), lower) if array.dtype == types.float32 else None


@intrinsic
def split(typing: Any, block: Any, shapes: Any) -> Any:
    """Matrices laid one after the other in a block, in a tuple of the same class as `shapes`, and what is left."""
    kinds = [_array_type(2)] * len(shapes)
    matrices_type = types.BaseTuple.from_types(kinds, getattr(shapes, "instance_class", None))

    def lower(context: Any, builder: Any, call: Any, values: Any) -> Any:
        whole = context.make_array(block)(context, builder, values[0])
        data, left, step = whole.data, whole.nitems, context.get_constant(types.intp, _VECTOR_BYTES)
        matrices = []
        for shape in cgutils.unpack_tuple(builder, values[1]):
            rows, columns = cgutils.unpack_tuple(builder, shape)
            matrices.append(_view(context, builder, data, [rows, columns], [builder.mul(columns, step), step]))
            size = builder.mul(rows, columns)
            data, left = builder.gep(data, [size]), builder.sub(left, size)
        rest = _view(context, builder, data, [left], [step])
        return context.make_tuple(
            builder, call.return_type, [context.make_tuple(builder, matrices_type, matrices), rest]
        )

    return types.Tuple([matrices_type, block])(block, shapes), lower
