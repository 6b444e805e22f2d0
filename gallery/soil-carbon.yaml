# Soil carbon from profiles in two tables and from terrain, with its support.
#
# The heights are real: a part of Oregon, as shipped with landschaft. The profiles are generated.
# yaml-language-server: $schema=../schemas/graph.json
format: 1
inputs:
  sites: {table: sites.csv, x: lon, y: lat, crs: "EPSG:4326"}
  horizons: {table: horizons.csv}
  elevation: {map: elevation.tif}
nodes:
  topsoil:
    tool: table.filter
    inputs: {table: horizons}
    settings: {where: top < 30}
  stocks:
    tool: table.calc
    note: Per cent times g/cm³ times cm is t/ha. A horizon counts down to 30 cm.
    inputs: {table: topsoil}
    settings:
      columns: {stock: "carbon * density * (min(bottom, 30) - top)"}
  profiles:
    tool: table.aggregate
    inputs: {table: stocks}
    settings: {by: [profile], columns: {stock: sum}}
  located:
    tool: table.join
    inputs: {table: sites, other: profiles}
    settings: {on: [profile]}
  terrain:
    tool: raster.terrain
    inputs: {map: elevation}
  layers:
    tool: stack.of
    inputs: {layers: [elevation, terrain]}
  records:
    tool: sample.points
    inputs: {table: located, stack: layers}
  folds:
    tool: cv.knndm
    inputs: {domain: layers}
  fit:
    tool: ml.fit
    inputs: {table: records, cv: folds}
    settings: {column: stock, columns: [elevation, slope, northness, eastness, tpi], id: profile}
  predict:
    tool: ml.predict
    inputs: {model: fit.model, predictors: layers}
outputs:
  stock.tif: predict.map
  stock.png: predict.map
  profiles.csv: records
  scores.csv: fit.scores
