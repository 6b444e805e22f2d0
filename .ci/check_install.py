"""Installs a wheel or a git URL in a new environment outside the checkout, and tries what a new user
would."""

import os
import re
import subprocess
import sys
import venv
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.request import urlopen


def output(*words: object) -> str:
    return subprocess.check_output([str(word) for word in words], text=True)


def has_support(results: Path, python: Path) -> bool:
    """A GeoTIFF has its support in a file beside it, and a netCDF file holds its own."""
    script = "import sys, toolbox; print(toolbox.read_stack(sys.argv[1]).layers[0].support is not None)"
    return any(results.glob("*.support.tif")) or any(
        output(python, "-c", script, file).strip() == "True" for file in results.glob("*.nc")
    )


def run_example(toolbox: Path, name: str) -> None:
    output(toolbox, "gallery", name, name)
    output(toolbox, "run", f"{name}/graph.yaml")
    assert has_support(Path(name, "results"), toolbox.with_name("python")), name
    print(f"{name} runs.", flush=True)


def check(source: str) -> None:
    venv.create("environment")
    output(sys.executable, "-m", "pip", "--python", "environment", "install", "--quiet", source)
    toolbox = Path("environment", "Scripts" if os.name == "nt" else "bin", "toolbox").absolute()
    names = re.findall(r"^\S+", output(toolbox, "gallery"), re.MULTILINE)
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(partial(run_example, toolbox), names))
    with subprocess.Popen([toolbox, "edit", "--no-browser"], stdout=subprocess.PIPE, text=True) as editor:
        try:
            address, token = re.search(r"(http\S+)/\?(token=\S+)", editor.stdout.readline()).groups()
            script = re.search(r'src="\.?/?([^"]+\.js)"', urlopen(address).read().decode())[1]
            assert len(urlopen(f"{address}/{script}").read()) > 100_000
            assert b"ml.fit" in urlopen(f"{address}/api/start?{token}").read()
        finally:
            editor.terminate()
    print("The editor serves its page.")


if __name__ == "__main__":
    given = sys.argv[1] if "://" in sys.argv[1] else str(Path(sys.argv[1]).resolve())
    with TemporaryDirectory() as folder, chdir(folder):
        os.environ["TOOLBOX_CACHE"] = str(Path("cache").absolute())
        check(given)
