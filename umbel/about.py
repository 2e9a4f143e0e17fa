"""Facts about the package, for modules that must not import its front page."""

from pathlib import Path

VERSION = "0.2.0"
DESCRIPTION = "Label a graph that is split over sites, in one exchange and with no training."
PACKAGE = Path(__file__).parent
