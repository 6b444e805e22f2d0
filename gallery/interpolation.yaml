# Rainfall by kriging, and five ways to interpolate against a forest, under repeated hold-out.
# Kriging with a drift in height then beats them all.
#
# The heights are real: a part of Oregon, as shipped with landschaft. The gauges are generated.
# yaml-language-server: $schema=../schemas/graph.json
format: 1
inputs:
  gauges: {table: gauges.csv, x: lon, y: lat, crs: "EPSG:4326"}
  elevation: {map: elevation.tif}
nodes:
  records:
    tool: sample.points
    inputs: {table: gauges, stack: elevation}
  variogram:
    tool: geostat.variogram
    inputs: {table: gauges}
    settings: {column: rain}
  kriging:
    tool: geostat.interpolate
    inputs: {table: gauges, reference: elevation, variogram: variogram.fits}
    settings: {column: rain}
  holdout:
    tool: cv.holdout
    note: The gauges are a random sample of the map, so random folds suit them.
    settings: {share: 0.2, repeats: 20}
  forest:
    tool: ml.fit
    inputs: {table: records, cv: holdout}
    settings: {column: rain, min_samples_leaf: 10}
  compare:
    tool: ml.compare
    inputs: {models: {forest on height: forest.model}}
    settings: {baselines: [mean, nearest, local_mean, idw, kriging]}
  compare_drift:
    tool: ml.compare
    inputs: {models: {forest on height: forest.model}}
    settings: {baselines: [kriging, kriging_with_drift]}
  drift:
    tool: geostat.interpolate
    inputs: {table: records, predictors: elevation}
    settings: {column: rain}
outputs:
  comparison.csv: compare.scores
  comparison.png: compare.scores
  variogram.png: variogram.empirical
  rain.tif: kriging.map
  rain.png: kriging.map
  variance.tif: kriging.variance
  drift.csv: compare_drift.scores
  rain-with-drift.png: drift.map
