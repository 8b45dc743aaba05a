"""Runs as files for other people: figures, tables, draws, archives and the report.

Each function returns bytes or text, so that a page can offer it as a download.
"""
