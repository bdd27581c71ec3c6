"""The tables as findings, sheets and one page."""
