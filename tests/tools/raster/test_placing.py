"""Points and shapes on any grid. The answer comes the other way round: cell centres go to the shape's CRS."""

import numpy as np
import pytest
import shapely
from affine import Affine
from helpers import centres_in, filled, located, lonlat, placed, shapes_of
from numpy.testing import assert_allclose, assert_array_equal

import toolbox as tb
from toolbox.tools import cv, ml, raster, sample, table

pytestmark = pytest.mark.filterwarnings("ignore::toolbox.ToolboxWarning")


def square(crs, west, north, cell, side=101):
    return (side, side), {"crs": crs, "transform": Affine(cell, 0, west, 0, -cell, north)}


GRIDS = {
    "world": ((90, 180), lonlat(-180, 90, 2)),
    "world from 0": ((90, 180), lonlat(0, 90, 2)),
    "pacific": ((80, 100), lonlat(160, 5, 0.5)),
    "fiji": square("EPSG:32760", 400_000, 8_500_000, 8000),
    "arctic": square("EPSG:3413", -3_030_000, 3_030_000, 60_000),
    "antarctic": square("EPSG:3031", -3_030_000, 3_030_000, 60_000),
    "mercator beyond 180": square("EPSG:3857", 18e6, 0, 40_000),
    "pacific mercator": (
        (60, 120),
        {"crs": "EPSG:3832", "transform": Affine(333_000, 0, -19.98e6, 0, -333_000, 1e7)},
    ),
    "mollweide": ((90, 180), {"crs": "ESRI:54009", "transform": Affine(2e5, 0, -18e6, 0, -2e5, 9e6)}),
    "europe": square("EPSG:3035", 2e6, 6e6, 50_000),
}
SHAPES = {
    "across greenwich": (4326, shapely.box(-20.3, 35.3, 30.3, 78.3)),
    "split at 180": (4326, shapely.box(176.3, -20.3, 180, -12.3) | shapely.box(-180, -20.3, -176.3, -12.3)),
    "beyond 180": (4326, shapely.box(170.3, -80.3, 200.3, 80.3)),
    "northern cap": (4326, shapely.box(-180, 66.3, 180, 90)),
    "nearly all": (4326, shapely.box(-180, -90, 180, 90) - shapely.box(10.3, -75.3, 178.3, 75.3)),
    "round the north pole": (
        3413,
        shapely.box(-2.01e6, -1.51e6, 1.01e6, 2.01e6) - shapely.Point(1e5, 0).buffer(7e5),
    ),
    "round the south pole": (3031, shapely.Point(2e5, 1e5).buffer(2e6)),
    "fiji in utm": (32760, shapely.box(500_500, 7_800_500, 1_150_500, 8_400_500)),
    "europe in laea": (3035, shapely.Polygon([(2.5e6, 2e6), (6e6, 2.3e6), (4e6, 5.5e6)])),
}


def covered(grid, crs, shape, margin):
    x, y = centres_in(grid, crs)
    lon, lat = centres_in(grid, 4326)
    x, y = np.where(np.isfinite(lon), [x, y], np.nan)
    if crs == 4326:
        copies = shapely.union_all([shapely.affinity.translate(shape, turn) for turn in (-360, 0, 360)])
        return shapely.contains_xy(copies.buffer(margin / 111_000), x, y), np.isfinite(lon)
    is_near = (np.abs(lon) > 140) | (crs != 32760)  # UTM folds far away
    return shapely.contains_xy(shape.buffer(margin), x, y) & is_near, np.isfinite(lon + lat)


@pytest.mark.parametrize("grid", GRIDS)
@pytest.mark.parametrize("shape", SHAPES)
def test_a_polygon_covers_the_cells_whose_centres_lie_in_it(grid, shape):
    (size, place), (crs, polygon) = GRIDS[grid], SHAPES[shape]
    reference, polygons = placed({"a": np.ones(size)}, **place), shapes_of([polygon], crs)
    (surely, on_earth), (perhaps, _) = (covered(reference.grid, crs, polygon, m) for m in (-1500, 1500))
    if not perhaps.any():
        try:
            assert not raster.rasterize(table=polygons, reference=reference).read().any()
        except tb.ToolboxError as error:
            error.add_note("only this refusal is right")
            if "no shape lies on the grid" not in str(error):
                raise
        return

    burnt = raster.rasterize(table=polygons, reference=reference).read() == 1
    counts = [
        raster.zonal(stack=reference, polygons=polygons)["cells"].item(),
        raster.clip(stack=reference, polygons=polygons).read().count(),
        len(sample.points(table=polygons, stack=reference)),
    ]

    assert burnt[surely & on_earth].all()
    assert not burnt[~perhaps].any()
    assert surely.sum() <= min(counts) <= max(counts) <= perhaps.sum()


def test_a_shape_from_the_far_side_of_the_earth_is_not_on_a_local_grid():
    borneo = placed(
        {"a": np.ones((50, 50))}, crs="EPSG:32750", transform=Affine(30, 0, 166_000, 0, -30, 9_889_000)
    )
    lands = shapes_of([shapely.box(108, -4, 119, 7), shapely.box(-74, -33, -34, 5)], name=["near", "far"])

    names = raster.rasterize(table=lands, reference=borneo, column="name")

    assert (names.read() == names.code_of("near")).all()
    assert raster.zonal(stack=borneo, polygons=lands)["cells"].tolist() == [2500, 0]


def test_lines_bend_and_wrap_too():
    size, place = GRIDS["arctic"]
    reference = placed({"a": np.ones(size)}, **place)
    parallel = shapes_of([shapely.LineString([(-170, 70), (-20, 70), (170, 70)])])
    burnt = raster.rasterize(table=parallel, reference=reference).read() == 1
    assert burnt.sum() > 150
    assert_allclose(centres_in(reference.grid, 4326)[1][burnt], 70, atol=0.7)


def test_a_shape_that_jumps_at_180_takes_the_short_way_or_is_refused():
    size, place = GRIDS["pacific"]
    reference, field = placed({"a": np.ones(size)}, **place), shapes_of([SHAPES["fiji in utm"][1]], 32760)
    found = (
        raster.zonal(stack=reference, polygons=each)["cells"].item() for each in (field, field.to_crs(4326))
    )
    assert next(found) == pytest.approx(next(found), rel=0.1)
    with pytest.raises(tb.ToolboxError, match="may cross the antimeridian"):
        raster.zonal(stack=reference, polygons=shapes_of([shapely.box(-179, -18, 179, -16)]))


@pytest.mark.parametrize("west", [-180, 0])
@pytest.mark.parametrize(
    ("bounds", "first"), [([-5, 40, 5, 50], -4.5), ([175, 40, -175, 50], 175.5), ([355, 40, 365, 50], -4.5)]
)
def test_a_clip_across_a_seam_is_one_piece(west, bounds, first):
    world = placed({"lon": np.tile((west + 0.5 + np.arange(360)) % 360, (180, 1))}, **lonlat(west, 90, 1))
    box = shapely.box(bounds[0], 40, bounds[0] + 10, 50)
    for clipped in (
        raster.clip(stack=world, bounds=bounds),
        raster.clip(stack=world, polygons=shapes_of([box])),
    ):
        assert_array_equal(filled(clipped)[0], np.tile((first + np.arange(10)) % 360, (10, 1)))
        assert sample.points(table=located([first], [45], 4326), stack=clipped)["lon"].item() == first % 360


def test_points_wrap_on_a_mercator_grid_and_multipoints_are_points():
    size, place = GRIDS["mercator beyond 180"]
    reference = placed({"a": np.ones(size)}, **place)
    stack = placed({"lon": centres_in(reference.grid, 4326)[0]}, **place)
    sightings = shapes_of(
        [shapely.MultiPoint([(170, -10), (-170, -10)]), shapely.Point(-175, -5)], kind=["a", "b"]
    )

    records = sample.points(table=sightings, stack=stack)

    assert records["kind"].tolist() == ["a", "a", "b"]
    assert_allclose(records["lon"], [170, -170, -175], atol=0.2)
    assert sample.background(stack=stack, presences=sightings, n=5)["presence"].sum() == 3


def test_the_centre_of_a_group_lies_among_its_members():
    places = located([179, -179.5, 359, 3, 0, 120, -120, 10, 12], [-17, -18, 5, 5, 89, 89, 89, 1, 3], 4326)
    centres = table.aggregate(table=places.assign(site=list("aabbcccdd")), by="site", columns={}).geometry
    assert_allclose(centres.get_coordinates().iloc[[0, 1, 3]], [[179.75, -17.5], [1, 5], [11, 2]])
    assert centres[2].y == pytest.approx(90)
    halves = shapes_of([shapely.box(177, -18, 180, -16), shapely.box(-180, -18, -179, -16)], site=["a", "a"])
    centre = table.aggregate(table=halves, by="site", columns={}).geometry[0]
    assert (centre.x, centre.y) == pytest.approx((179, -17))


@pytest.mark.parametrize("form", ["map", "polygon", "halves"])
def test_a_domain_across_the_antimeridian_holds_its_records(form):
    rng = np.random.default_rng(0)
    lon, lat = rng.uniform(181, 184, 60), rng.uniform(-19, -16, 60)
    domains = {
        "map": lambda west: placed({"a": np.ones((50, 100))}, **lonlat(west, -15, 0.1)),
        "polygon": lambda west: shapes_of([shapely.box(west, -20, west + 10, -15)]),
        "halves": lambda west: shapes_of(
            [shapely.box(west, -20, west + 5, -15), shapely.box(west - 355, -20, west - 350, -15)]
        ),
    }
    seam, plain = (
        cv.distances(table=located(x, lat, 4326), cv=cv.random(), domain=domains[form](west)).summary
        for x, west in ((lon - 360, 175), (lon - 100, 75))
    )
    assert_allclose(seam["median"], plain["median"], rtol=0.05)


def test_area_by_polygons_wraps():
    rng = np.random.default_rng(0)
    cells = {"a": rng.random((90, 180))}
    world = placed(cells, **lonlat(0, 90, 2))
    model = ml.fit(predictors=world, target=cells["a"] > 0.5, n_estimators=2, sample=500).model
    zones = shapes_of([shapely.box(-10, 0, 10, 20), shapely.box(20, 0, 40, 20)])
    area = ml.area(model=model, predictors=world, polygons=zones).groupby("polygon")["area"].sum()
    assert area[0] == pytest.approx(area[1])
