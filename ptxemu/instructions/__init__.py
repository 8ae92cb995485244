"""One module for each family of instructions. Importing them fills the opcode table."""

from ptxemu.instructions import (  # noqa: F401
    approximate,
    async_copy,
    atomic,
    barrier,
    bits,
    bulk,
    cluster,
    compare,
    control,
    convert,
    floating,
    integer,
    matrix,
    mbarrier,
    memory,
    move,
    simd,
    warp,
    wgmma,
    wmma,
)
