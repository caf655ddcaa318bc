from typing import Any

import numpy as np
from numpy.typing import NDArray

_Buffers = dict[str, tuple[str, tuple[int, ...], NDArray[np.uint8]]]

def produce(request: str, inputs: _Buffers, /) -> tuple[str, dict[str, NDArray[Any]]]: ...
def judge(request: str, inputs: _Buffers, log: _Buffers, /) -> str: ...
def analyse(request: str, at: list[str], /) -> str: ...
