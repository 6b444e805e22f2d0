"""What a wheel and a source archive carry."""

import os
import shutil
import subprocess
import sys
import tarfile
import tomllib
import zipfile

from helpers import ROOT


def test_every_package_is_listed_for_the_wheel():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    folders = {
        file.parent.relative_to(ROOT)
        for top in ("toolbox", "tools", "gallery")
        for file in (ROOT / top).rglob("*.py")
    }
    assert set(listed) == {
        ("" if f.parts[0] == "toolbox" else "toolbox.") + ".".join(f.parts) for f in folders
    }


def test_a_wheel_carries_the_page_and_a_release_without_it_fails(tmp_path):
    source = tmp_path / "source"
    left_out = shutil.ignore_patterns(
        ".*", "node_modules", "__pycache__", "page", "examples", "build", "*.egg-info"
    )
    shutil.copytree(ROOT, source, symlinks=True, ignore=left_out)
    without_npm = os.environ | {"PATH": os.path.dirname(sys.executable)}  # noqa: PTH120

    def build(kind, **environment):
        command = [sys.executable, "-m", "build", f"--{kind}", "--no-isolation", "--outdir", tmp_path, source]
        return subprocess.run(command, env=without_npm | environment, capture_output=True, text=True)

    def packed():
        with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
            wheel.extractall(tmp_path / "installed")
            return wheel.namelist()

    for failed in (build("sdist"), build("wheel", TOOLBOX_RELEASE="1")):
        assert "A release needs the editor's page" in failed.stdout + failed.stderr and failed.returncode
    assert build("wheel").returncode == 0
    assert {"toolbox/tools/report/page.jinja", "toolbox/gallery/plum-island.yaml"} <= set(packed())
    said = subprocess.run(
        [sys.executable, "-m", "toolbox", "edit"], cwd=tmp_path / "installed", capture_output=True, text=True
    )
    assert "install Node.js" in said.stderr

    (source / "toolbox/editor/page").mkdir()
    (source / "toolbox/editor/page/index.html").write_text("built")
    assert build("sdist").returncode == build("wheel", TOOLBOX_RELEASE="1").returncode == 0
    assert "toolbox/editor/page/index.html" in packed()
    with tarfile.open(next(tmp_path.glob("*.tar.gz"))) as sdist:
        assert any(name.endswith("toolbox/editor/page/index.html") for name in sdist.getnames())


def test_a_clone_without_symlinks_works_where_nothing_else_can_be_written_to(tmp_path):
    clone, blocked = tmp_path / "clone", tmp_path / "a file"
    for top in ("toolbox", "tools", "gallery"):
        shutil.copytree(
            ROOT / top, clone / top, ignore=shutil.ignore_patterns("__pycache__", "tools", "gallery")
        )
    # A file in the place of a folder stops the administrator too, whom permissions do not.
    for file in (
        clone / "toolbox/tools",
        clone / "toolbox/gallery",
        clone / "tools/methods/kernels/__pycache__",
        blocked,
    ):
        file.write_text("../tools")
    homes = "HOME", "XDG_CACHE_HOME", "LOCALAPPDATA", "NUMBA_CACHE_DIR", "TOOLBOX_CACHE"
    script = (
        "import numpy, pandas, toolbox.gallery; from toolbox.tools import ml; print(ml.__file__);"
        "table = pandas.DataFrame({'a': numpy.arange(40.0)});"
        "found = ml.aoa(training=table, columns=['a'], predictors={'a': numpy.array([[5.0, 500]])});"
        "print(found.di.read().round(1))"
    )

    environment = os.environ | dict.fromkeys(homes, str(blocked / "home"))
    said = subprocess.check_output([sys.executable, "-c", script], cwd=clone, env=environment, text=True)

    # The mean distance between 40 records a unit apart is 41 / 3.
    assert said.split("\n")[:2] == [str(clone / "tools/ml/__init__.py"), f"[[0.0 {461 * 3 / 41:.1f}]]"]
