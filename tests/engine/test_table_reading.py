import csv
import gzip
import io
import time
import zipfile
from pathlib import Path

import geopandas as gpd
import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest
from helpers import make_symlink, shared
from pandas.testing import assert_frame_equal

import toolbox as tb
from toolbox.base.confinement import confine_to
from toolbox.editor.data_files import list_folder
from toolbox.editor.workspace import Workspace
from toolbox.graph.check import make_plan

pytestmark = pytest.mark.usefixtures("here")

PLOTS = pd.DataFrame({"cover": ["oak", "wet grass", "pine"], "2020": [4, 9, 2], "ph": [6.5, 7.25, 5.0]})
DENSITIES = [f"{1.1 + i / 100:.3f}" for i in range(30)]


def read(*lines, name="t.csv", **options):
    Path(name).write_text("\n".join(lines) + "\n", "utf-8", newline="")
    return tb.read_table(name, **options)


def read_workbook(*rows, **options):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save("t.xlsx")
    return tb.read_table("t.xlsx", **options)


def write_zip(name, files):
    with zipfile.ZipFile(name, "w", zipfile.ZIP_DEFLATED) as archive:
        for member, content in files.items():
            archive.writestr(member, content)
    return name


def write_shapes(name, **options):
    points = gpd.points_from_xy([5.25, 6.5, 7], [40.5, 41, 42])
    gpd.GeoDataFrame(PLOTS[["cover", "ph"]], geometry=points, crs=4326).to_file(name, **options)
    return {file.name: file.read_bytes() for file in Path(name).parent.glob(f"{Path(name).stem}.*")}


def values(column):
    return [None if pd.isna(value) else value for value in column]


@pytest.mark.parametrize("separator", ["\t", ";", "|", " "])
@pytest.mark.parametrize(("mark", "stray"), [(".", "1,25"), (".", "1,250"), (",", "1.25"), (",", "1.250")])
def test_a_stray_decimal_mark_is_named(separator, mark, stray):
    cells = ["density", *(cell.replace(".", mark) for cell in DENSITIES), stray]
    with pytest.raises(tb.ToolboxError, match=f'line 32: the column "density" holds "{stray}"'):
        read(*(f"p{i}{separator}{cell}" for i, cell in enumerate(cells)))


def test_a_stray_mark_in_another_column_rescales_nothing():
    rows = [f"{cell};{'6,5' if i == 3 else 6}" for i, cell in enumerate(DENSITIES)]
    with pytest.raises(tb.ToolboxError, match='"1.100".*option decimal'):
        read("density;ph", *rows)
    assert read("density\tph", *(row.replace(";", "\t") for row in rows)).density[0] == 1.1


@pytest.mark.parametrize("separator", [";", "\t"])
def test_thousands_are_read_where_the_table_shows_them(separator):
    lines = ["people;ph;area", "1.100;6,5;999,5", "12.000;7,1;1.234,5"]
    table = read(*(line.replace(";", separator) for line in lines))
    assert table.to_dict("list") == {"people": [1100, 12000], "ph": [6.5, 7.1], "area": [999.5, 1234.5]}
    assert read("a;b", "1.100;1", "999,5;2", decimal=",").a.tolist() == [1100, 999.5]


@pytest.mark.parametrize("decimal", [None, ","])
def test_a_workbook_keeps_its_numbers_and_parses_only_its_text(decimal):
    rows = [("a", "b", "c"), (1.234, 2.125, "7,5"), (1e-7, 3.375, "8,5"), ("1,25", 1.001, "9,5")]
    expected = {"a": [1.234, 1e-7, 1.25], "b": [2.125, 3.375, 1.001], "c": [7.5, 8.5, 9.5]}
    assert read_workbook(*rows, decimal=decimal).to_dict("list") == expected


def test_a_workbooks_numbers_do_not_settle_the_mark_of_its_text():
    with pytest.raises(tb.ToolboxError, match='line 4: "1,250".*option decimal'):
        read_workbook(("plot", "a"), ("x", 1.5), ("y", 2.5), ("z", "1,250"))


@pytest.mark.parametrize("separator", [";", "\t", "|"])
@pytest.mark.parametrize("name", ["2020", "0.5", "pH, water"])
@pytest.mark.parametrize("title", [[], ["Survey, north"], ["Survey, 2024, north", "By A, B, C", ""]])
def test_a_name_does_not_change_the_separator(separator, name, title):
    expected = pd.DataFrame({"plot": list("abc"), name: [1.5, 2.25, 3.5], "v": [7.5, 8.5, 9.5], "n": 2})
    assert_frame_equal(read(*title, expected.to_csv(sep=separator, decimal=",", index=False)), expected)


@pytest.mark.parametrize("tags", ["a;b;c", "1;2;3", "a|b"])
def test_lists_in_cells_do_not_change_the_separator(tags):
    assert read("id,tags", f"1,{tags}", f"2,{tags}").to_dict("list") == {"id": [1, 2], "tags": [tags] * 2}


@pytest.mark.parametrize(
    ("lines", "separator", "columns"),
    [
        (["a;b,c", "x;y,z", "u;v,w"], ";", ["a", "b,c"]),
        (["species name", "Quercus robur", "Pinus nigra"], ",", ["species name"]),
        (["genus species", "Quercus robur", "Pinus nigra"], "space", ["genus", "species"]),
        (["plot name", "Plot 1", "Plot 2"], "tab", ["plot name"]),
        (["depth", "1,5", "2,5"], ";", ["depth"]),
    ],
)
def test_a_doubtful_separator_is_asked_for(lines, separator, columns):
    with pytest.raises(tb.ToolboxError, match="option separator"):
        read(*lines)
    assert list(read(*lines, separator=separator)) == columns


@pytest.mark.parametrize(
    "places",
    [
        {3: '"Big Oak creek', 12: 'pipe of 12"'},
        {3: '"Big Oak creek'},
        {3: '"Big Oak" creek', 4: '"The Pit"'},
        {3: '"', 4: '"'},
        {3: "52°10'5\"N", 9: '"Old mill', 290: 'pipe of 12"'},
        {250: '"Big Oak creek', 260: 'pipe of 12"'},
    ],
)
@pytest.mark.parametrize("order", [[0, 1, 2], [1, 0, 2], [0, 2, 1]])
def test_quotes_in_an_unquoted_tab_file_are_text(places, order):
    table = pd.DataFrame({"id": range(300), "place": [places.get(i, "road") for i in range(300)], "v": 0.5})
    table = table.iloc[:, order]
    assert_frame_equal(read(*("\t".join(map(str, row)) for row in [list(table), *table.to_numpy()])), table)


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_NONNUMERIC, csv.QUOTE_ALL])
@pytest.mark.parametrize("separator", ["\t", ",", ";"])
@pytest.mark.parametrize("note", ["two\nlines", "a\tb", 'a "b"', "a\tb\nc", "a,b\nc,d"])
def test_a_quoted_file_keeps_its_cells(quoting, separator, note):
    table = pd.DataFrame({"id": [1, 2, 4], "note": ["x", note, "y"], "v": [0.5, 1.5, 2.5]})
    assert_frame_equal(read(table.to_csv(sep=separator, quoting=quoting, index=False)), table)


def test_many_cells_of_two_lines_are_no_stray_quotes():
    table = pd.DataFrame({"id": [1, 2, 4], "note": "two\nlines", "v": 0.5})
    assert_frame_equal(read(table.to_csv(sep="\t", index=False)), table)


def test_stray_quotes_between_commas_do_not_swallow_records():
    with pytest.raises(tb.ToolboxError, match="line 2: a quote opens here and joins 3 lines"):
        read("id,place,v", '1,"Big Oak,5', "2,road,6", '3,pipe of 12",7')


@pytest.mark.parametrize(
    "lines",
    [
        ["cover 2020 ph", "oak 4 6.5", '"wet grass" 9 7.25', "pine 2 5"],
        ["cover  2020    ph ", "  oak     4   6.5", '"wet grass" 9  7.25  ', "", " pine     2     5"],
        ["Plots of the northern survey", "cover 2020 ph", "oak 4 6,5", '"wet grass" 9 7,25', "pine 2 5,0"],
        ["# cover 2020 ph", "oak 4 6.5", '"wet grass" 9 7.25', "pine 2 5"],
        ['"cover" "2020" "ph"', '"1" "oak" 4 6.5', '"2" "wet grass" 9 7.25', '"3" "pine" 2 5'],
    ],
)
def test_columns_between_spaces_are_read(lines):
    assert_frame_equal(read(*lines, name="t.txt"), PLOTS)


@pytest.mark.parametrize("record", ["wet grass 9 7.25", "grass    7.25"])
def test_a_spaced_record_of_another_width_is_refused(record):
    with pytest.raises(tb.ToolboxError, match="line 3 has . values between spaces"):
        read("cover n ph", "oak 4 6.5", record, "pine 2 5")


@pytest.mark.parametrize("cells", [["Quercus robur", "Pinus nigra"], ["Plot 1", "Plot 2"]])
def test_one_column_of_text_with_spaces_stays_whole(cells):
    assert read("name", *cells).to_dict("list") == {"name": cells}


@pytest.mark.parametrize("name", ["t.csv.gz", "t.TSV.GZ", "t.gz", "t.zip"])
def test_a_packed_table_is_read(name):
    content = PLOTS.to_csv(index=False).encode("utf-16")
    if name.endswith("zip"):
        write_zip(name, {"data/t.csv": content, "__MACOSX/data/._t.csv": "x", "README.txt": "Our plots"})
    else:
        Path(name).write_bytes(gzip.compress(content))
    assert_frame_equal(tb.read_table(name), PLOTS)


def test_a_zip_of_several_tables_asks_which():
    book = io.BytesIO()
    with pd.ExcelWriter(book) as sheets:
        PLOTS.to_excel(sheets, sheet_name="one", index=False)
        PLOTS[:1].to_excel(sheets, sheet_name="two", index=False)
    write_zip("t.zip", {"a.csv": "a\n1\n", "more/b.xlsx": book.getvalue()} | write_shapes("c.shp"))
    with pytest.raises(tb.ToolboxError, match="3 tables: a.csv, more/b.xlsx, c.shp.*option sheet"):
        tb.read_table("t.zip")
    assert [len(tb.read_table("t.zip", sheet=s)) for s in ("a.csv", "c", "more/b.xlsx/one")] == [1, 3, 3]


@pytest.mark.parametrize("name", ["t.zip", "t.csv.gz"])
def test_a_damaged_packed_file_is_named(name):
    content = PLOTS.to_csv()
    whole = Path(write_zip(name, {"t.csv": content})).read_bytes()
    Path(name).write_bytes((whole if name == "t.zip" else gzip.compress(content.encode()))[:-20])
    with pytest.raises(tb.ToolboxError, match=f"{name}: .*damaged"):
        tb.read_table(name)


@pytest.mark.parametrize("name", ["t.zip", "t.xlsx", "t.csv.gz"])
def test_a_file_that_unpacks_past_the_limit_is_refused_quickly(name):
    if name.endswith("gz"):
        Path(name).write_bytes(gzip.compress(b"0" * 2**24) * 600)
    else:
        with zipfile.ZipFile(name, "w") as archive:
            archive.writestr("t.csv", "a\n1\n")
            archive.getinfo("t.csv").file_size = 2**30 + 1
    start = time.process_time()
    with pytest.raises(tb.ToolboxError, match="limit of 1 GiB"):
        tb.read_table(name)
    assert time.process_time() - start < 5


@pytest.mark.parametrize("name", ["p.tab", "p.mif", "p.shp", "p.gpkg"])
@pytest.mark.parametrize("is_zipped", [False, True])
def test_shapes_are_read_also_in_the_editor(name, is_zipped):
    files = write_shapes(name)
    with confine_to([Path()]):
        table = tb.read_table(write_zip("all.zip", files) if is_zipped else name)
    assert (table.ph.tolist(), table.geometry.x.round(5).tolist()) == (PLOTS.ph.tolist(), [5.25, 6.5, 7])


@pytest.mark.parametrize(
    "link",
    [
        'Open Table "../p" Hide\nCreate View v As\nSelect * From p',
        'Definition Table\n Type NATIVE\n Fields 1\nbegin_metadata\n"\\IsSeamless" = "TRUE"',
        'Definition Table\n File "../p.dat"\n Type NATIVE',
    ],
)
@pytest.mark.parametrize("is_zipped", [False, True])
def test_the_editor_follows_no_link_in_a_mapinfo_table(link, is_zipped):
    Path("v.tab").write_text(f"!Table\n!Version 100\n{link}\n")
    name = write_zip("v.zip", {"v.tab": Path("v.tab").read_text()}) if is_zipped else "v.tab"
    with confine_to([Path()]), pytest.raises(tb.ToolboxError, match="names no other file"):
        tb.read_table(name)


@pytest.mark.parametrize(("name", "part"), [("p.tab", "p.dat"), ("p.tab", "P.DAT"), ("p.mif", "p.mid")])
def test_the_editor_follows_no_part_of_a_mapinfo_table_out_of_its_folder(name, part):
    Path("project").mkdir()
    write_shapes(f"project/{name}")
    make_symlink(Path("project", part), Path("project", part.lower()).rename("outside").resolve())
    with confine_to([Path("project")]), pytest.raises(tb.ToolboxError, match="outside the project folder"):
        tb.read_table(f"project/{name}")


def test_a_zip_neither_reads_nor_writes_outside_the_folder(tmp_path):
    write_shapes("p.gpkg")
    wrapper = f"<OGRVRTDataSource><OGRVRTLayer name='p'><SrcDataSource>{tmp_path}/p.gpkg</SrcDataSource>"
    Path("project").mkdir()
    with confine_to([Path("project")]):
        for member in ("v.gpkg", "v.vrt"):
            name = write_zip("project/v.zip", {member: wrapper + "</OGRVRTLayer></OGRVRTDataSource>"})
            with pytest.raises(tb.ToolboxError, match="does not open"):
                tb.read_table(name)
        assert len(tb.read_table(write_zip("project/t.zip", {f"{tmp_path}/t.csv": "a\n1\n"}))) == 1
    assert not Path("t.csv").exists()


def test_the_editor_lists_the_formats(tmp_path):
    tables = ["a.csv.gz", "b.zip", "c.mif", "d.tab"]
    for name in [*tables, "c.mid", "e.tar.gz"]:
        Path(name).touch()
    entries = list_folder(Workspace(tmp_path), ".")["entries"]
    assert {entry["name"]: entry["type"] for entry in entries} == dict.fromkeys(tables, "table")


def test_the_graph_check_knows_the_formats_and_options():
    def check(source, column):
        node = f"{{tool: ml.fit, inputs: {{table: t}}, settings: {{column: {column}}}}}"
        Path("g.yaml").write_text(f"format: 1\ninputs:\n  t: {source}\nnodes:\n  fit: {node}\n", "utf-8")
        make_plan("g.yaml")

    write_zip("t.zip", {"a.csv": "łąka:v\n1:2\n".encode("cp1250"), "b.csv": "b\n1\n"})
    source = '{table: t.zip, sheet: a.csv, separator: ":", encoding: cp1250}'
    check(source, "łąka")
    with pytest.raises(tb.ToolboxError, match='no target column "laka"'):
        check(source, "laka")
    write_shapes("p.tab")
    check("{table: p.tab}", "ph")


@pytest.mark.parametrize("separator", [",", ";", "\t", " ", ", "])
@pytest.mark.parametrize("missing", ["NA", "NULL"])
def test_a_bare_na_is_missing_only_among_quoted_text(separator, missing):
    rows = [
        ('"cover"', '"land"', '"code"'),
        ('"oak"', '"NA"', "NA"),
        (missing, missing, "DE"),
        ('"ash"', '"DE"', "FR"),
    ]
    table = read(*map(separator.join, rows))
    expected = {"cover": ["oak", None, "ash"], "land": ["NA", None, "DE"], "code": ["NA", "DE", "FR"]}
    assert {name: values(table[name]) for name in table} == expected


def test_na_stays_where_text_is_quoted_only_at_need():
    assert read("place,land", '"Windhoek, Khomas",NA', "Bonn,DE").land.tolist() == ["NA", "DE"]


@pytest.mark.parametrize("start", [2**53, 2**63, 10**30])
@pytest.mark.parametrize("gap", [[], [""], ["NA"], ["NaN"]])
@pytest.mark.parametrize("separator", [",", ";"])
def test_long_ids_stay_apart(start, gap, separator):
    ids = [str(start + i) for i in range(3)]
    table = read(*(f"{cell}{separator}x" for cell in ["id", *ids, *gap]))
    assert values(table.id.astype("str")) == ids + [None] * len(gap)


def test_long_ids_with_gaps_stay_apart_in_other_formats():
    ids = [2**60 + 1, 2**60 + 2, None]
    expected = [str(ids[0]), str(ids[1]), None]
    pyarrow.parquet.write_table(pa.table({"id": ids}), "t.parquet")
    points = gpd.points_from_xy([1, 2, 3], [1, 2, 3])
    gpd.GeoDataFrame({"id": pd.array(ids, "Int64")}, geometry=points, crs=4326).to_file("t.gpkg")

    assert values(tb.read_table("t.parquet").id) == values(tb.read_table("t.gpkg").id) == expected
    assert values(read_workbook(("id", "v"), *((cell, 1) for cell in expected)).id) == expected
    assert values(read("id", *expected[:2], "-1", nodata=-1).id) == expected


@pytest.mark.parametrize("label", ["Total", "All plots", "Итого", "Northern district", ""])
@pytest.mark.parametrize("plots", ["abcd", "1234"])
@pytest.mark.parametrize("lat", ["", "202"])
def test_a_row_that_adds_up_is_skipped_whatever_its_label(label, plots, lat):
    rows = [
        f"{plot},{area},{n},50.5"
        for plot, area, n in zip(plots, [1.5, 2.25, 7, 3.5], [4, 0, 9, 8], strict=True)
    ]
    header = "plot,area,trees,lat"
    assert_frame_equal(read(header, *rows, f"{label},14.25,21,{lat}"), read(header, *rows))


def test_a_total_of_rounded_cells_is_skipped():
    assert len(read("plot,share", "a,3.3", "b,3.3", "c,3.3", "Total,10.0")) == 3


@pytest.mark.parametrize(
    "rows",
    [
        ["a,1,5", "b,2,6", "Total,3,7"],
        ["a,1,10", "b,2,20", "c,3,30"],
        ["a,0,0", "b,1,2", "c,2,4", "d,3,6"],
        ["total,0,0", "total,1,0", "total,0,0", "total,1,0"],
        ["a,0,0", "b,0,0", "Total,0,0"],
    ],
)
def test_a_record_is_not_taken_for_a_total(rows):
    assert len(read("plot,a,b", *rows)) == len(rows)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("word", ["°C", "é", "Ñandú", "µg/m²"])
@pytest.mark.parametrize("rows", [1, 400])
def test_the_usual_encodings_need_no_option(encoding, word, rows):
    table = pd.DataFrame({word: np.arange(rows) + 0.5, "unit": word})
    table.to_csv("t.csv", sep="\t", index=False, encoding=encoding)
    assert_frame_equal(tb.read_table("t.csv"), table)


@pytest.mark.parametrize(("encoding", "word"), [("cp1250", "Łódź"), ("shift_jis", "森"), ("utf-16-le", "a")])
def test_another_encoding_is_an_option(encoding, word):
    Path("t.csv").write_bytes(f"place,v\n{word},1\n".encode(encoding))
    assert tb.read_table("t.csv", encoding=encoding).place[0] == word


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"encoding": "klingon"}, "name an encoding"),
        ({"encoding": "zip"}, "name an encoding"),
        ({"encoding": "ascii"}, "not text in ascii"),
        ({"separator": "::"}, "tab, space"),
    ],
)
def test_a_wrong_option_is_refused(options, message):
    with pytest.raises(tb.ToolboxError, match=message):
        read("é,b", "1,2", **options)


@pytest.mark.parametrize(
    ("name", "dates"), [("cookfarm/cookfarm.csv.gz", ["Date"]), ("mammals/DataSpecies.csv", [])]
)
def test_real_tables_equal_what_pandas_reads(name, dates):
    path = shared(f"real/{name}")
    assert_frame_equal(tb.read_table(path), pd.read_csv(path, parse_dates=dates), rtol=1e-15, atol=0)
