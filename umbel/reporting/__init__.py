"""Renders a saved result as one offline page. It reads files and computes nothing."""

from umbel.reporting.render import report

__all__ = ["report"]
