"""From gene expression or SNP files to a small, honestly validated predictor.

Names are imported on first use, so that the command line and the discovery of plugins start quickly.
"""

import logging

import lazy_loader

logging.getLogger(__name__).addHandler(logging.NullHandler())

__version__ = "0.4.0"

# __init__.pyi is the one list of public names, for this loader and for type checkers.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
