"""Rounds as scikit-learn's compiled code does on this platform."""

import platform
import sys
from typing import Any

from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

IS_FUSED = sys.platform == "darwin" and platform.machine() == "arm64"
"""Its wheels for Apple silicon round a product and a sum in one step. The others take two."""


@intrinsic
def add_product(_: Any, total: Any, a: Any, b: Any) -> Any:
    """Compute `total + a * b`, for numbers or for lanes of float64."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if not IS_FUSED:
            return builder.fadd(args[0], builder.fmul(args[1], args[2]))
        kind = args[0].type
        name = f"llvm.fma.v{kind.count}f64" if isinstance(kind, ir.VectorType) else "llvm.fma.f64"
        function = cgutils.get_or_insert_function(builder.module, ir.FunctionType(kind, [kind] * 3), name)
        return builder.call(function, [args[1], args[2], args[0]])

    return total(total, a, b), generate
