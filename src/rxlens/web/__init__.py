"""Served pages. Numbers are computed in Python; the browser only draws them."""

from rxlens.web.server import build_app, serve

__all__ = ["build_app", "serve"]
