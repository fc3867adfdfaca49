"""Each operator as a torch script would write it: a function with the operator's name, inputs and attributes."""

import inspect
import pkgutil
from importlib import import_module


def every_peer():
    modules = [import_module(f"{__name__}.{module.name}") for module in pkgutil.iter_modules(__path__)]
    return {
        name.rstrip("_"): function
        for module in modules
        for name, function in inspect.getmembers(module, inspect.isfunction)
        if function.__module__ == module.__name__ and not name.startswith("_")
    }
