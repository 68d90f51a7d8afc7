"""The routes of the review app. Every page but the first needs a reviewer."""

from starlette.applications import Starlette
from starlette.routing import Route

from rxlens.analyses.episodes.learning.workshop import Workshop
from rxlens.web.review import pair_pages, tree_pages
from rxlens.web.review.sessions import Sessions, page, sign_in, sign_out
from rxlens.web.server import guarded_app


def build_review_app(workshop: Workshop, port: int, token: str) -> Starlette:
    posted = {
        "/decide": pair_pages.decide,
        "/undo": pair_pages.undo,
        "/sign-out": sign_out,
        "/retrain": tree_pages.retrain,
        "/trees/{kind:int}/edit": tree_pages.edit,
    }
    fetched = {
        "/": pair_pages.next_pair,
        "/pairs/{pair:int}": pair_pages.one_pair,
        "/help": pair_pages.help_page,
        "/labels.csv": pair_pages.labels_csv,
        "/progress": tree_pages.progress_page,
        "/trees/{kind:int}": tree_pages.tree_page,
        "/trees/{kind:int}/node": tree_pages.node_page,
        "/model.sql": tree_pages.model_sql,
    }
    routes = [
        Route("/sign-in", page(sign_in, needs_reviewer=False), methods=["GET", "POST"]),
        *(Route(path, page(handle), methods=["POST"]) for path, handle in posted.items()),
        *(Route(path, page(handle)) for path, handle in fetched.items()),
    ]
    app = guarded_app(routes, port, token, "review")
    app.state.workshop, app.state.sessions = workshop, Sessions(port)
    return app
