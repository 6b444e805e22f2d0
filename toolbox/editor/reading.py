"""What the server makes of a graph's text. No text may keep a graph from opening."""

import logging
import re
from pathlib import Path
from typing import Any

from toolbox.editor.runs.runner import Runner
from toolbox.editor.runs.stored import Stored
from toolbox.editor.view import build_view
from toolbox.errors import GraphError, ToolboxError
from toolbox.graph.check import make_partial_plan
from toolbox.graph.document import Document
from toolbox.run.session import Session


def read_text(graph: Path, text: str, runner: Runner) -> tuple[dict[str, Any], list[Path]]:
    """All that the page shows of the text, and the files that this depends on."""
    try:
        session = Session(make_partial_plan(Document(graph, text)), runner.results)
        job = runner.job_of(graph)
        shown, stored = build_view(session), Stored(session, job.written if job else {})
        for part in (part for part in shown["parts"] if part["section"] == "outputs"):
            part["key"] = stored.output_keys.get(part["name"])
        states, files = stored.states, [*_list_files(session), *stored.files]
        problems = [problem.text for problem in session.plan.document.problems]
    except Exception as error:
        problems, states, files = _explain(error), {}, []
        shown = {"parts": [], "problems": problems, "unreadable": True}
    shown["problems"] = [problem.replace(f"{graph}:", "Line ", 1) for problem in shown["problems"]]
    lines = sorted((_split_line(graph, problem) for problem in problems), key=lambda found: found["line"])
    return {"view": shown, "faults": lines, "stored": states}, files


def _explain(error: Exception) -> list[str]:
    if isinstance(error, ToolboxError):
        return list(error.problems) if isinstance(error, GraphError) else [str(error)]
    logging.getLogger("toolbox").exception("A graph could not be read")
    return [f"This graph cannot be shown: {error!r}. Undo the last edit, or correct the YAML."]


def _split_line(graph: Path, problem: str) -> dict[str, Any]:
    found = re.fullmatch(rf"{re.escape(str(graph))}:(\d+)[:,] (.*)", problem, re.DOTALL)
    return {"line": int(found[1]), "text": found[2]} if found else {"line": 1, "text": problem}


def _list_files(session: Session) -> list[Path]:
    """An input's folder counts too, as a new sidecar shows only there."""
    given = [path for each in session.plan.inputs.values() for path in each.paths]
    read = [Path(file) for marks in session.keys.fingerprints.values() for file in marks]
    return [*given, *read, *(path.parent for path in given)]
