"""Any result as one web page that opens offline."""

from knowgraft.report.page import write_report

__all__ = ["write_report"]
