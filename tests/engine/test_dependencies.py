"""pyproject.toml declares every package that the source imports, and no other."""

import ast
import sys
import tomllib
from importlib.metadata import packages_distributions, version
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
EXTRAS = PROJECT["optional-dependencies"]
DECLARED = [Requirement(line) for line in (*PROJECT["dependencies"], *EXTRAS["cluster"])]
XARRAY_ENGINES = {"netcdf4", "zarr"}  # The source names them, and xarray imports them.


def list_imports(file):
    for node in ast.walk(ast.parse(file.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module


def test_the_dependencies_are_what_the_source_imports():
    files = {file for folder in ("toolbox", "tools", "gallery") for file in (ROOT / folder).rglob("*.py")}
    modules = {name.partition(".")[0] for file in files for name in list_imports(file)}
    providers = packages_distributions()
    imported = {
        canonicalize_name(providers.get(module, [module])[0])
        for module in modules - sys.stdlib_module_names - {"toolbox"}
    }
    assert imported | XARRAY_ENGINES == {canonicalize_name(each.name) for each in DECLARED}


@pytest.mark.parametrize("requirement", DECLARED, ids=lambda each: each.name)
def test_each_has_a_lower_bound_that_the_tested_version_meets(requirement):
    assert any(bound.operator == ">=" for bound in requirement.specifier)
    assert requirement.specifier.contains(version(requirement.name), prereleases=True)
