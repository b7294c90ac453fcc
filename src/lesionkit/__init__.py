"""Lesion–behaviour mapping. The names in __init__.pyi load on first use, so `--help` is quick."""

from lazy_loader import attach_stub

__getattr__, __dir__, __all__ = attach_stub(__name__, __file__)
