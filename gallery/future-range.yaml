# The sloth's range under a warmer, drier climate, and where the model has never seen that climate.
#
# Records and climate are real, as shipped with landschaft (WorldClim, in tenths of a degree). The
# scenario is made up: 4 degrees warmer, with a fifth less rain. A downloaded one would go through
# raster.align and stack.rename instead.
# yaml-language-server: $schema=../schemas/graph.json
format: 1
inputs:
  sightings: {table: bradypus.csv, x: lon, y: lat, crs: "EPSG:4326"}
  climate: {stack: bioclim.tif}
nodes:
  chosen:
    tool: stack.select
    inputs: {stack: climate}
    settings: {keep: [bio1, bio7, bio12]}
  today:
    tool: raster.clip
    inputs: {stack: chosen}
    settings: {bounds: [-95, -35, -33, 20]}
  warmer:
    tool: raster.calc
    inputs: {layers: [today]}
    settings: {expression: bio1 + 40, name: bio1}
  drier:
    tool: raster.calc
    inputs: {layers: [today]}
    settings: {expression: bio12 * 0.8, name: bio12}
  future:
    tool: stack.replace
    inputs: {stack: today, layers: [warmer, drier]}
  records:
    tool: sample.background
    inputs: {stack: today, presences: sightings}
    settings: {n: 2000}
  blocks:
    tool: cv.blocks
    settings: {size: 500000}
  fit:
    tool: ml.fit
    inputs: {table: records, cv: blocks}
    settings: {column: presence, min_samples_leaf: 5, n_estimators: 300}
  now:
    tool: ml.predict
    inputs: {model: fit.model, predictors: today}
  then:
    tool: ml.predict
    inputs: {model: fit.model, predictors: future}
  by_support:
    tool: raster.zonal
    inputs: {stack: then.probability, zones: then.support}
outputs:
  now.tif: now.probability
  future.tif: then.probability
  future.png: then.probability
  future_reason.tif: then.reason
  by_support.csv: by_support
