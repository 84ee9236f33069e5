"""Commands on a taxonomy's file alone: describe it, and convert it."""

from knowgraft.files.converting import Conversion, convert
from knowgraft.files.describing import Info, info

__all__ = ["Conversion", "Info", "convert", "info"]
