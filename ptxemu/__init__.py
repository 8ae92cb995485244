"""Runs PTX on the CPU and reports what it did."""

from ptxemu.arguments import Buffer
from ptxemu.errors import KernelError, KernelWarning
from ptxemu.launching import Launch, launch

__all__ = ["Buffer", "KernelError", "KernelWarning", "Launch", "launch"]
