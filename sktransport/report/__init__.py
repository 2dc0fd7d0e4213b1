"""A result as one self-contained HTML page. It needs the ``report`` extra."""

from sktransport.report._page import render_report, write_report

__all__ = ["render_report", "write_report"]
