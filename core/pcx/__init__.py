"""pcx shows what 3D point-cloud networks have learned.

`__init__.pyi` lists the public names. Each is imported on first use, so that `import pcx` does not
load torch. An installed study, such as `compare`, appears here under its entry point's name.
"""

from typing import Any

import lazy_loader

_public, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> Any:
    if name in __all__ or name.startswith("_"):
        return _public(name)
    from pcx.plugins.installed import entry_points_in

    for study in entry_points_in("pcx.studies"):
        if study.name == name:
            return study.load()
    return _public(name)
