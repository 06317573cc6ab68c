"""Further clients, which are run headless only. Each module here has one subclass of `Client`."""

import importlib
import pkgutil

from ..clients import Client

MORE = tuple(
    each
    for module in pkgutil.iter_modules(__path__)
    for each in vars(importlib.import_module(f"{__name__}.{module.name}")).values()
    if isinstance(each, type) and issubclass(each, Client) and each.__module__.endswith(module.name)
)
