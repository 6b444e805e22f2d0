"""The software that a result depends on."""

from functools import cache
from importlib.metadata import version

_LIBRARIES = (
    "geoml-toolbox", "geopandas", "healpix-geo", "landschaft", "numba", "numpy", "pandas", "pyogrio",
    "pykrige", "pyproj", "rasterio", "scikit-learn", "scipy", "shapely",
)  # fmt: skip


@cache
def list_versions() -> dict[str, str]:
    import rasterio

    return {name: version(name) for name in _LIBRARIES} | {"gdal": rasterio.__gdal_version__}
