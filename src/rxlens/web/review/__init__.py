"""The review app: signing in, judging pairs, and reading and mending the trees."""

from rxlens.web.review.app import build_review_app

__all__ = ["build_review_app"]
