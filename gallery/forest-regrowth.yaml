# Forest regrowth on a lon/lat grid: its calibrated probability, and its area by support and HEALPix cell.
#
# All data are generated. The sample is balanced and regrowth is rare, so the raw scores sum to several
# times the true area. area.csv has both, and observed.csv what did regrow.
# yaml-language-server: $schema=../schemas/graph.json
format: 1
inputs:
  land_cover: {stack: land_cover.tif}
  tree_cover: {map: tree_cover.tif}
  soil: {map: soil_carbon.tif}
  climate: {stack: climate.tif}
nodes:
  regrowth:
    tool: stack.persistence
    inputs: {stack: land_cover}
    settings: {earlier: [pasture], later: [forest], years_before: 3, years_after: 3}
  candidates:
    tool: raster.calc
    inputs: {layers: [regrowth.changed, regrowth.stayed]}
    settings: {expression: changed or stayed}
  forest:
    tool: raster.calc
    inputs: {layers: [tree_cover]}
    settings: {expression: tree_cover >= 60, name: forest}
  density:
    tool: raster.focal
    inputs: {map: forest}
    settings: {radius: 1000}
  distance:
    tool: raster.distance
    inputs: {map: forest}
    settings: {limit: 5000}
  axes:
    tool: stack.pca
    inputs: {stack: climate}
    settings: {components: 2}
  layers:
    tool: raster.align
    inputs: {layers: [density, distance, soil, axes.components], reference: tree_cover}
  records:
    tool: sample.cells
    inputs: {stack: layers, target: regrowth.changed, cells: candidates}
    settings: {design: balanced, n: 2000}
  folds:
    tool: cv.healpix
    settings: {depth: 10}
  fit:
    tool: ml.fit
    inputs: {table: records, cv: folds}
    settings: {column: changed, min_samples_leaf: 10}
  calibrate:
    tool: ml.calibrate
    note: The toolbox drew the sample, so it knows the prevalence.
    inputs: {model: fit.model}
  predict:
    tool: ml.predict
    inputs: {model: calibrate, predictors: layers, cells: candidates}
  probability:
    tool: stack.select
    inputs: {stack: predict.probability}
    settings: {keep: ["1"]}
  area:
    tool: ml.area
    inputs: {model: calibrate, predictors: layers, cells: candidates}
    settings: {depth: 9}
  observed:
    tool: raster.zonal
    inputs: {stack: regrowth.changed}
    settings: {depth: 9, statistics: [total]}
outputs:
  potential.tif: probability
  potential.png: probability
  reliability.png: calibrate
  area.csv: area
  area.png: area
  observed.csv: observed
  year.tif: regrowth.year
  scores.csv: fit.scores
