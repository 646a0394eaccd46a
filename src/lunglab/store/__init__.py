"""Costly results, each kept under a key made of everything that went into it."""

from lunglab.store.encoding import storable
from lunglab.store.keys import key_of
from lunglab.store.results import DamagedError, Store

__all__ = ["DamagedError", "Store", "key_of", "storable"]
