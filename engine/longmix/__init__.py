"""Mixed models for repeated biomarker measurements."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from longmix.version import VERSION

if TYPE_CHECKING:
    from longmix.errors import InputError
    from longmix.example import example_study
    from longmix.model import Model, SavedModel, declare, fit
    from longmix.panels.fit import fit_panel
    from longmix.refits.alternatives import alternatives
    from longmix.refits.comparison import compare
    from longmix.schemas.spec import Spec
    from longmix.tables.read import read_table

__version__ = VERSION
__all__ = [
    "InputError",
    "Model",
    "SavedModel",
    "Spec",
    "alternatives",
    "compare",
    "declare",
    "example_study",
    "fit",
    "fit_panel",
    "read_table",
]

# Each name is imported on first use, so that a command or a client that needs only the schemas starts quickly.
_MODULES = {
    "InputError": "errors",
    "Spec": "schemas.spec",
    "alternatives": "refits.alternatives",
    "compare": "refits.comparison",
    "example_study": "example",
    "fit_panel": "panels.fit",
    "read_table": "tables.read",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'longmix' has no attribute '{name}'")
    globals()[name] = value = getattr(import_module(f"longmix.{_MODULES.get(name, 'model')}"), name)
    return value
