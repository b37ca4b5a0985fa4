"""Names for the array types that the stages pass to each other."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

# NumPy's stubs lose the dtype through most arithmetic, so these name the intent and check only that it is an array.
Floats: TypeAlias = NDArray[Any]
Integers: TypeAlias = NDArray[Any]
Mask: TypeAlias = NDArray[Any]
