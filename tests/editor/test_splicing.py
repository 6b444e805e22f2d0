"""An edit changes only the lines of what was edited."""

import copy
import json
import random
from functools import reduce
from itertools import count
from operator import getitem
from pathlib import Path

import pytest
from ruamel.yaml import YAML

import toolbox as tb
from toolbox import gallery
from toolbox.editor.text.editing import Edit, apply_edits
from toolbox.graph.writing import as_yaml

GRAPH = """\
# A header
---
format: 1
inputs:
  'plots': {table: plots.csv, crs: "EPSG:32618"}  # from the field
  1985: {map: höhe.tif}
nodes:
  # The folds
  blocks:
    tool: cv.blocks
    settings:
      size: 5e2  # metres
  # The model
  fit:
    tool: ml.fit
    note: |  # why
      One line.
      # And another.
    inputs: {table: plots,
             cv: blocks}
    settings:
      columns:
      # terrain
      - height  # in m
      - slope
      # climate
      - rain
      # max_depth: 3

  # The map
  predict:
    tool: ml.predict
    inputs: {
      # fitted above
      model: fit.model,  # a forest
      predictors: drivers  # all
    }
# The files
outputs:
  carbon.tif: predict.map
"""


def load(text):
    return YAML(typ="safe", pure=True).load(text)


def change(op, path, value=None, **typed):
    return Edit(op=op, path=path.split("/"), value=value, **typed)


def between(start, end):
    return GRAPH[GRAPH.index(start) : GRAPH.index(end)]


CASES = {
    "a node takes its heading along": (
        change("delete", "nodes/blocks"),
        between("  # The f", "  # The mod"),
        "",
    ),
    "and the comments inside it": (
        change("delete", "nodes/fit"),
        between("  # The mod", "\n  # The map"),
        "",
    ),
    "a last setting": (
        change("delete", "nodes/blocks/settings/size"),
        "    settings:\n      size: 5e2  # metres\n",
        "",
    ),
    "a last setting beside a comment": (
        change("delete", "nodes/fit/settings/columns"),
        between("    settings:\n      col", "      # max_depth") + "      # max_depth",
        "    # max_depth",
    ),
    "a new setting": (change("set", "nodes/blocks/settings/k", 3), "metres\n", "metres\n      k: 3\n"),
    "a number as typed": (change("set", "nodes/blocks/settings/size", yaml="1e3"), "5e2", "1e3"),
    "a chip less": (
        change("set", "nodes/fit/settings/columns", ["height", "rain"]),
        "      - slope\n",
        "",
    ),
    "a chip less, with its comments": (
        change("set", "nodes/fit/settings/columns", ["slope", "rain"]),
        "      # terrain\n      - height  # in m\n",
        "",
    ),
    "a chip more": (
        change("set", "nodes/fit/settings/columns", ["height", "slope", "rain", "1999"]),
        "- rain\n",
        "- rain\n      - '1999'\n",
    ),
    "another order": (
        change("set", "nodes/fit/settings/columns", ["rain", "height", "slope"]),
        between("      # terrain", "      # max_depth"),
        "      # climate\n      - rain\n      # terrain\n      - height  # in m\n      - slope\n",
    ),
    "a longer note": (
        change("set", "nodes/fit/note", "A\n\nB"),
        between("|  #", "    inputs: {t"),
        "|-  # why\n      A\n\n      B\n",
    ),
    "a wire less": (
        change("delete", "nodes/predict/inputs/model"),
        "      # fitted above\n      model: fit.model,  # a forest\n",
        "",
    ),
    "a wire more": (
        change("set", "nodes/predict/inputs/mask", "area"),
        "drivers  # all\n",
        "drivers,  # all\n      mask: area\n",
    ),
    "a wire on a second line": (change("set", "nodes/fit/inputs/cv", "folds"), "cv: blocks", "cv: folds"),
    "quotes": (change("set", "inputs/plots/crs", "EPSG:4326"), "32618", "4326"),
    "a quoted key": (change("rename", "inputs/plots", "field"), "'plots'", "'field'"),
    "a numeric key": (change("rename", "inputs/1985", "1991"), "1985", "'1991'"),
    "a new node": (change("set", "nodes/a/tool", "x.y"), "# The files", "  a:\n    tool: x.y\n# The files"),
    "a new section": (change("set", "note", "Hi"), "format: 1\n", "format: 1\nnote: Hi\n"),
    "nothing": (change("delete", "layout/fit"), "", ""),
}


@pytest.mark.parametrize("case", CASES)
def test_an_edit_changes_what_a_person_would(case):
    edit, old, new = CASES[case]
    assert apply_edits(GRAPH, [edit]) == GRAPH.replace(old, new, 1)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", "format: 1\nnodes:\n  a:\n    tool: x\n"),
        ("# Soon", "# Soon\nformat: 1\nnodes:\n  a:\n    tool: x\n"),
        ("format: 1\r\nnodes: {}  # none", "format: 1\r\nnodes:  # none\r\n  a:\r\n    tool: x"),
        ("nodes:\n    b: {}\n...\n", "nodes:\n    b: {}\n    a:\n        tool: x\n...\n"),
        ("note: |\n  Hi", "note: |-\n  Hi\nnodes:\n  a:\n    tool: x"),
        ('{"nodes": {"b": {}}}', '{"nodes": {"b": {}, a: {tool: x}}}'),
    ],
)
def test_a_first_node_fits_any_file(text, expected):
    assert apply_edits(text, [change("set", "nodes/a/tool", "x")]) == expected


SHARED = """\
nodes:
  a:
    settings: &forest {trees: &many 500, depth: 3}  # shared
  b:
    settings: *forest
  c:
    settings:
      <<: *forest  # as above
      depth: 9
  d: &whole
    settings: {<<: [*forest, {seed: 1}], size: *many}
  e: *whole
"""


def on_plain_data(content, edit):
    content = json.loads(json.dumps(content))
    *way, key = edit.path
    parent = reduce(lambda mapping, name: mapping.setdefault(name, {}), way, content)
    if edit.op == "set":
        parent[key] = edit.value
    elif edit.op == "rename":
        entries = {edit.value if name == key else name: value for name, value in parent.items()}
        parent.clear()
        parent.update(entries)
    else:
        del parent[key]
        while way and not reduce(getitem, way, content) and len(way) != 2:
            del reduce(getitem, way[:-1], content)[way.pop()]
    return content


def paths_of(value, path=()):
    for key, item in value.items() if isinstance(value, dict) else ():
        yield (*path, str(key))
        yield from paths_of(item, (*path, str(key)))


def test_an_edit_beside_anchors_changes_no_other_node():
    for path in paths_of(load(SHARED)):
        for edit in (
            Edit(op="set", path=path, value=7),
            Edit(op="set", path=[*path[:-1], "new"], value=7),
            Edit(op="delete", path=path),
            Edit(op="rename", path=path, value="new"),
        ):
            assert load(apply_edits(SHARED, [edit])) == on_plain_data(load(SHARED), edit), edit
    own = apply_edits(SHARED, [change("set", "nodes/c/settings/trees", 5)])
    assert own == SHARED.replace("above\n", "above\n      trees: 5\n")


WORDS = [
    "a",
    "höhe",
    "森林🌲",
    "two words",
    "1985",
    "x: y",
    "#1",
    "it's",
    "a,b",
    "null",
    "-",
    "? q",
    "",
    "[",
    "*",
]


class RandomGraph:
    """A text in mixed styles. Each line comes with the paths of what stands on it, or is said by it."""

    def __init__(self, seed):
        self.random, self.numbers = random.Random(seed), count()
        self.step = self.random.choice([1, 2, 2, 3, 4])
        self.content = {"format": 1} | {name: self.mapping(3) for name in ("inputs", "nodes", "outputs")}
        self.lines = [(line, []) for line in self.random.choice([[], ["# head"], ["# head", "---"]])]
        self.write_block(self.content, (), 0)
        self.text = "\n".join(line for line, _ in self.lines) + self.random.choice(["\n", "\n", ""])

    def mapping(self, depth):
        keys = self.random.sample([*WORDS[:4], *WORDS[5:9], 1985], self.random.randint(1, 3))
        return {key: self.value(depth - 1) for key in keys}

    def value(self, depth):
        if depth > 0 and self.random.random() < 0.7:
            return self.mapping(depth)
        choices = [self.random.sample(WORDS, self.random.randint(0, 4))] * 4
        return self.random.choice(
            [*choices, self.random.choice(WORDS), 1, 1.0, True, None, "ü\n# b\n\nc", {}]
        )

    def spell(self, value):
        is_plain = (
            isinstance(value, str) and value.isalpha() and value != "null" and self.random.random() < 0.7
        )
        return value if is_plain else json.dumps(value, ensure_ascii=False)

    def add(self, line, *paths):
        self.lines.append((line + self.random.choice(["", "", f"  # {next(self.numbers)}"]), paths))

    def entries(self, value, path):
        pairs = value.items() if isinstance(value, dict) else zip(value, value, strict=True)
        for key, item in pairs:
            yield f"{self.spell(key)}: " if isinstance(value, dict) else "", item, (*path, str(key))

    def write_heading(self, path, column):
        if self.random.random() < 0.2:
            self.lines += [(" " * column + f"# loose {next(self.numbers)}", [path[:-1]]), ("", [path[:-1]])]
        if self.random.random() < 0.4:
            self.lines.append((" " * column + f"# about {next(self.numbers)}", [path]))

    def write_block(self, value, path, column):
        for label, item, inner in self.entries(value, path):
            if inner != ("format",):
                self.write_heading(inner, column)
            start, deeper = " " * column + (label or "- "), column + self.step
            style = self.random.choice(["block"] * 4 + ["line", "lines", "hanging"])
            if isinstance(item, str) and "\n" in item and style == "block":
                self.add(start + "|-", inner)
                self.lines += [(line and " " * deeper + line, [inner]) for line in item.split("\n")]
            elif not (isinstance(item, dict | list) and item):
                self.add(start.rstrip() if item is None else start + self.spell(item), inner)
            elif style == "block":
                self.add(start.rstrip(), inner)
                self.write_block(
                    item, inner, self.random.choice([deeper, column]) if isinstance(item, list) else deeper
                )
            else:
                self.write_flow(start, item, inner, deeper, style)

    def write_flow(self, start, value, path, column, style):
        opening, closing = "{}" if isinstance(value, dict) else "[]"
        line, paths, entries = start + opening, [path], list(self.entries(value, path))
        for index, (label, item, inner) in enumerate(entries):
            if style == "lines" or (style == "hanging" and index and self.random.random() < 0.6):
                self.add(line.rstrip(), *paths)
                if style == "lines":
                    self.write_heading(inner, column)
                line, paths = " " * column, []
            has_comma = index < len(entries) - 1 or self.random.random() < 0.3
            line += label + self.spell(item) + (", " if has_comma else "")
            paths += [
                inner,
                *paths_of(item, inner),
                *((*inner, word) for word in WORDS if isinstance(item, list)),
            ]
        if style == "lines":
            self.add(line.rstrip(), *paths)
            line, paths = " " * column, [path]
        self.add(line + closing, *paths)

    def edit(self):
        """An edit, and the path of what it is about: for a chip, that is one item of a list."""
        content = json.loads(json.dumps(self.content))
        path = self.random.choice(list(paths_of(content))[1:])
        old, op = reduce(getitem, path, content), self.random.choice(["set", "add", "delete", "rename"])
        if isinstance(old, list) and old and op in ("set", "add"):
            new = copy.copy(old)
            if op == "add" or len(old) == 1:
                new.insert(self.random.randint(0, len(old)), "new")
            word = "new" if "new" in new else new.pop(self.random.randrange(len(old)))
            return Edit(op="set", path=path, value=new), (*path, word)
        if op == "add":
            op, path = "set", (*path[:-1], "new")
        value = "new" if op == "rename" else json.loads(json.dumps(self.value(1)))
        return Edit(op=op, path=path, value=value), path


@pytest.mark.parametrize("seed", range(4))
def test_random_edits_equal_those_on_plain_data_and_leave_other_lines(seed):
    for number in range(seed * 40, seed * 40 + 40):
        check_random_edit(number)


def check_random_edit(seed):
    graph = RandomGraph(seed)
    edit, path = graph.edit()
    expected = on_plain_data(graph.content, edit)

    text = apply_edits(graph.text, [edit])

    found = json.loads(json.dumps(load(text)))
    assert found == expected
    if edit.path[0] in graph.content and len(edit.path) > 1:
        assert json.dumps(found) == json.dumps(expected)  # Also the order, and 1 against 1.0.
    # The last entry of a mapping takes the mapping along, or leaves it as {}.
    while edit.op == "delete" and len(reduce(getitem, path[:-1], json.loads(json.dumps(graph.content)))) == 1:
        path = path[:-1]
    lines = text.splitlines()
    own = [line for line, paths in graph.lines if any(each[: len(path)] == path for each in paths)]
    others = [
        (line, paths) for line, paths in graph.lines if not any(each[: len(path)] == path for each in paths)
    ]
    changed = [(line, paths) for line, paths in others if line not in lines]
    # What is new in { } or [ ] joins the line of a neighbour, or gives it a comma.
    assert len(changed) <= (0 if own else 1)
    assert all(line.partition("  # ")[2] in text for line, _ in changed)
    rest = iter(lines)
    assert all(line in rest for line, paths in others if (line, paths) not in changed)
    if edit.op == "rename":
        assert sum(a != b for a, (b, _) in zip(lines, graph.lines, strict=True)) == 1
    if edit.op == "delete" and tuple(edit.path) == path:
        assert not [line for line in own if line.lstrip().startswith("# about") and line in lines]


@pytest.mark.parametrize("name", gallery.list_summaries())
def test_placing_the_nodes_of_an_example_only_adds_lines(name):
    text = Path(gallery.__file__).with_name(f"{name}.yaml").read_text(encoding="utf-8")
    nodes = load(text)["nodes"]
    placed = apply_edits(text, [Edit(op="set", path=["layout", node], value=[0, 10]) for node in nodes])
    assert placed == text + "layout:\n" + "".join(f"  {node}: [0, 10]\n" for node in nodes)


@pytest.mark.parametrize(
    "value",
    [
        *WORDS,
        "a\nb",
        "a\x85",
        "?a",
        ":a",
        "2020-01-01",
        "<<",
        1e-7,
        float("inf"),
        {"b": 1, "a": [None]},
        {"a": 1},
    ],
)
def test_a_value_reads_back_from_its_one_line(value):
    assert repr(load(f"a: {as_yaml(value)}")["a"]) == repr(load(f"[{as_yaml(value)}]")[0]) == repr(value)
    assert "\n" not in as_yaml(value)


@pytest.mark.parametrize(
    ("text", "edit", "message"),
    [
        ("a: [", change("delete", "a"), "not valid YAML"),
        ("- a", change("delete", "a"), "name: value"),
        (GRAPH, change("set", "note", yaml="{a"), "not valid YAML"),
        (GRAPH, change("rename", "inputs/plots", "1985"), "is taken"),
    ],
)
def test_what_cannot_be_edited_is_refused(text, edit, message):
    with pytest.raises(tb.ToolboxError, match=message):
        apply_edits(text, [edit])


@pytest.mark.parametrize(
    "below", ["   \n", "         \n", "\n        \n  b: {}\n", "        # deep\n", "       "]
)
@pytest.mark.parametrize("last", ["", "    note: old\n", "    settings: {k: 1}\n"])
def test_a_note_of_several_lines_fits_above_any_line(last, below):
    edits = [change("delete", "nodes/a/settings"), change("set", "nodes/a/note", "one\ntwo\n")]
    text = apply_edits(f"nodes:\n  a:\n    tool: x\n{last}{below}", edits)
    assert load(text)["nodes"]["a"] == {"tool": "x", "note": "one\ntwo\n"}
