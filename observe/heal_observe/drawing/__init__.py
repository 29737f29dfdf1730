"""Draws a session's DAG, for the dashboard and for reports: one layout, shown as HTML or as lines of text."""
