"""Renderers of a result: results.json, the terminal, HTML."""
