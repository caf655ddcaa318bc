from typing import Any

import numpy as np
from numpy.typing import NDArray

_Buffers = dict[str, tuple[str, tuple[int, ...], NDArray[np.uint8]]]

def answer(command: str, request: str, groups: dict[str, _Buffers], /) -> tuple[str, dict[str, NDArray[Any]]]: ...
def page(content: str, /) -> str: ...
