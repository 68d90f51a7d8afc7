"""Progress, and the trees in plain words, with what the expert can do to each node."""

from typing import Any

from starlette.exceptions import HTTPException
from starlette.responses import RedirectResponse, Response

from rxlens.analyses.episodes.learning import wording
from rxlens.analyses.episodes.learning.fitting import FEWEST_LABELS
from rxlens.analyses.episodes.learning.model import KINDS
from rxlens.analyses.episodes.learning.report import curve_section, reviewer_sections
from rxlens.claims.intake import by_cause
from rxlens.errors import InputError
from rxlens.labels import agreement
from rxlens.trees import Node
from rxlens.web.frame import download
from rxlens.web.review.sessions import Call

MOST_PAIRS_LISTED, MOST_SPLITTERS = 100, 12
INDECISIVE = 0.8


def progress_page(call: Call) -> Response:
    lesson, now = call.workshop.lesson(), call.workshop.examples()
    sections = reviewer_sections(
        agreement.reviewers(now.decisions), agreement.agreement(now.decisions, "pair")
    )
    return call.render(
        "progress.html",
        labelled={kind: len(now.of_kind(same)) for same, kind in enumerate(KINDS)},
        trained_on=len(lesson.examples.pairs),
        description=lesson.model.description,
        left_out=by_cause(now.left_out),
        sections=[curve_section(lesson.curve), *sections],
    )


def retrain(call: Call) -> Response:
    call.workshop.lesson(retrain=True)
    return RedirectResponse("/progress", 303)


def model_sql(call: Call) -> Response:
    return download(call.workshop.lesson().model.sql().encode(), "model.sql", "text/plain")


def tree_page(call: Call) -> Response:
    context, tree = _about_tree(call)
    leaves = {
        leaf["leaf"]: leaf
        for leaf in wording.leaves_table(tree, context["pairs"], context["same"]).to_dicts()
    }
    nodes = [
        {
            "path": path,
            "condition": (wording.conditions(tree, path, context["same"]) or ["All pairs"])[-1],
            "size": node.size,
            "p_combine": wording.p_combine(node),
            "leaf": leaves.get(path),
        }
        for path, node in tree.walk()
    ]
    return call.render("tree.html", nodes=nodes, indecisive=INDECISIVE, **context)


def node_page(call: Call, fault: str = "") -> Response:
    context, tree = _about_tree(call)
    path, same = (
        _path(tree, call.form.get("path", call.request.query_params.get("path", ""))),
        context["same"],
    )
    node, placed = tree.at(path), wording.with_leaves(tree, context["pairs"])
    behind = placed.filter(placed["leaf"].str.starts_with(path)).sort(
        "disagrees", descending=True, maintain_order=True
    )
    splitters = call.workshop.splitters(context["kind"], path)[:MOST_SPLITTERS] if context["is_own"] else []
    return call.render(
        "node.html",
        fault=fault,
        path=path,
        node=node,
        p_combine=wording.p_combine(node),
        conditions=wording.conditions(tree, path, same),
        splits=[(wording.condition(split, True, same), split.score) for split in node.splits],
        splitters=[(split.feature, wording.condition(split, True, same), split.score) for split in splitters],
        behind=behind.head(MOST_PAIRS_LISTED).to_dicts(),
        count=len(behind),
        **context,
    )


def edit(call: Call) -> Response:
    context, tree = _about_tree(call)
    kind, path, action = context["kind"], _path(tree, call.form.get("path", "")), call.form.get("action")
    if action == "discard":
        call.workshop.discard_edits(kind)
        return RedirectResponse(f"/trees/{context['same']:d}", 303)
    if not context["is_own"] or call.form.get("version") != context["version"]:
        return node_page(call, "The tree has changed since you opened that page, so nothing was done.")
    try:
        if action == "prune":
            call.workshop.prune(kind, path)
        else:
            call.workshop.grow(kind, path, call.form.get("feature"))
    except InputError as fault:
        return node_page(call, str(fault))
    return RedirectResponse(f"/trees/{context['same']:d}#node-{path}", 303)


def _about_tree(call: Call) -> tuple[dict[str, Any], Node]:
    if (same := call.request.path_params["kind"]) >= len(KINDS):
        raise HTTPException(404, "There is no such tree.")
    lesson, kind = call.workshop.lesson(), KINDS[same]
    pairs, tree = lesson.examples.of_kind(same), lesson.model.trees[kind]
    return {
        "kind": kind,
        "kinds": KINDS,
        "same": bool(same),
        "pairs": pairs,
        "is_own": len(pairs) >= FEWEST_LABELS,
        "fewest": FEWEST_LABELS,
        "is_edited": kind in call.workshop.store.edited_trees(),
        "version": str(hash(tree)),
    }, tree


def _path(tree: Node, path: str) -> str:
    if all(path != each for each, _ in tree.walk()):
        raise HTTPException(404, "There is no such node. The tree may have changed.")
    return path
