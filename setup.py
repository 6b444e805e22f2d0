"""Builds the editor's page, which is not committed, into wheels and sdists."""

import os
import shutil
import subprocess
from pathlib import Path

from setuptools import setup
from setuptools.command.build_py import build_py
from setuptools.command.sdist import sdist

ROOT = Path(__file__).resolve().parent


def build_page(is_release: bool) -> None:
    npm, page = shutil.which("npm"), ROOT / "toolbox/editor/page/index.html"
    is_from_sdist = (ROOT / "PKG-INFO").exists() and page.exists()
    if npm and not is_from_sdist:
        for job in (["ci", "--no-audit", "--no-fund"], ["run", "build"]):
            if subprocess.run([npm, *job], cwd=ROOT / "editor", check=is_release).returncode:
                break  # all but the editor still works, and `toolbox edit` says what is missing
    if is_release and not page.exists():
        raise SystemExit("A release needs the editor's page. Install Node.js with npm, and build again.")


class BuildPy(build_py):
    def run(self) -> None:
        build_page(is_release=bool(os.environ.get("TOOLBOX_RELEASE")))
        super().run()


class Sdist(sdist):
    def run(self) -> None:
        build_page(is_release=True)
        super().run()


setup(cmdclass={"build_py": BuildPy, "sdist": Sdist})
