# mypy: disable-error-code="no-redef, valid-type"

import tilelang
import tilelang.language as T


@tilelang.jit
def double(x: T.Tensor, y: T.Tensor) -> None:
    N = T.const("N")
    x: T.Tensor((N,), T.float32)
    y: T.Tensor((N,), T.float32)
    with T.Kernel(1, threads=32):
        for i in T.Parallel(N):
            y[i] = 2 * x[i]
