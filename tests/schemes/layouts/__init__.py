"""Each module here has LAYOUTS: by name, how to write a synthetic model in its conventions."""

import importlib
import pkgutil

from tests.support.synthetic import Layout


def every_layout() -> dict[str, Layout]:
    layouts: dict[str, Layout] = {}
    for module in pkgutil.iter_modules(__path__):
        layouts |= importlib.import_module(f"{__name__}.{module.name}").LAYOUTS
    return layouts
