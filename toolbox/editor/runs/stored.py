"""What the disk says about a graph: which outputs are in place, and which nodes need not run again."""

from functools import lru_cache
from pathlib import Path

from toolbox.base.confinement import is_allowed
from toolbox.cache import Cache, use_cache
from toolbox.editor.watching import Marks, mark_files
from toolbox.graph.parts import Source
from toolbox.run.delivery import Delivery
from toolbox.run.session import Result, Session


class Stored:
    def __init__(self, session: Session, written: dict[str, Marks]) -> None:
        """`written` has the outputs that this editor saved, which the cache may not know."""
        self.states: dict[str, str] = {}
        """By key: "saved" for an output, "cached" for a node."""
        self.output_keys: dict[str, str] = {}
        """By name, for the outputs without a problem."""
        self.files: list[Path] = []
        """The files that the states depend on."""
        with use_cache(Cache()):
            kept, lacking = self._sort_outputs(session, written)
            self._mark_nodes(session, kept, lacking)

    def _sort_outputs(self, session: Session, written: dict[str, Marks]) -> tuple[list[Source], list[Source]]:
        """The sources of the outputs that a run would find made, and of those that it would compute."""
        delivery = Delivery(session, session.plan.default_folder)
        kept: list[Source] = []
        lacking: list[Source] = []
        for output in session.plan.outputs:
            if not (isinstance(output.source, Source) and output.source.name in session.keys):
                continue
            key = self.output_keys[output.key[-1]] = delivery.key_of(output)
            if not is_allowed(delivery.folder / output.file):
                continue
            found, marks = delivery.look_up(output), written.get(key, {})
            self.files += [delivery.folder / output.file, *found.files, *marks]
            if found.files:
                _recall_notes(session, key)
            if found.is_in_place or (marks and mark_files(marks) == marks):
                self.states[key] = "saved"
            (kept if found.is_in_place or found.has_copies else lacking).append(output.source)
        return kept, lacking

    def _mark_nodes(self, session: Session, kept: list[Source], lacking: list[Source]) -> None:
        nodes = {name: node for name, node in session.plan.nodes.items() if name in session.keys}
        sources = (Source(name, output) for name, node in nodes.items() for output in node.tool.outputs)
        held = list(filter(session.is_kept, sources))
        for source in held:
            if not session.results.get(session.keys[source.name], Result()).outputs:
                _recall_notes(session, session.keys.of(source))
        due = session.find_missing(lacking, session.is_kept)
        for name in session.upstream(source.name for source in [*held, *kept]):
            if name in nodes and name not in due:
                self.states[session.keys[name]] = "cached"


def _recall_notes(session: Session, key: str) -> None:
    """So a cached node shows its warnings before anything has run."""
    session.repeat(_read_notes(key))


@lru_cache(1024)
def _read_notes(key: str) -> dict[str, list[tuple[str, bool]]]:
    """They are stored with the value, which is too large to read at each edit."""
    _, notes = Cache().get(key) or (None, {})
    return dict(notes)
