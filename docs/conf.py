"""Sphinx settings."""

from sktransport import __version__

project = "sktransport"
release = __version__
copyright = "2027, the sktransport developers"

extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.autosummary", "numpydoc"]
exclude_patterns = ["_build", "_templates"]
templates_path = ["_templates"]
html_theme = "furo"
myst_heading_anchors = 3
default_role = "code"
autodoc_typehints = "none"
numpydoc_show_class_members = False
