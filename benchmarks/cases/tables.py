from cases.common import BOTH_SIZES, case, save, table

TABLE = "a.csv: it"


@case("table.filter", "inputs: {table: plain}, settings: {where: value > 0 and p00 < 550}", TABLE, BOTH_SIZES)
def _():
    rows = table("rows")
    save(rows[(rows.value > 0) & (rows.p00 < 550)])


@case("table.calc", "inputs: {table: plain}, settings: {columns: {a: value * p00 + 1}}", TABLE, BOTH_SIZES)
def _():
    rows = table("rows")
    save(rows.assign(a=rows.value * rows.p00 + 1))


@case("table.join", "inputs: {table: plain, other: sites}, settings: {on: [site]}", TABLE, BOTH_SIZES)
def _():
    save(table("rows").merge(table("sites"), "left", "site", validate="many_to_one"))


@case(
    "table.aggregate",
    "inputs: {table: plain}, settings: {by: [site], columns: {value: mean}}",
    TABLE,
    BOTH_SIZES,
)
def _():
    save(table("rows").groupby("site")[["value"]].mean())
