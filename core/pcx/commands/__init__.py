"""What `pcx`'s commands are built from. A plugin's command may use it too."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
