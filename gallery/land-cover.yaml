# Land cover from training polygons, with its accuracy and the area of each class from a reference sample.
#
# The data are generated. The 750 reference points were drawn at random, 150 from each class of an older
# map. As truth.tif is known here, true_areas.csv shows what the intervals in areas.csv should hold.
# yaml-language-server: $schema=../schemas/graph.json
format: 1
inputs:
  polygons: {table: polygons.geojson}
  bands: {stack: bands.tif}
  reference: {table: reference.csv, x: x, y: y, crs: "EPSG:32617"}
  older_map: {map: older_map.tif}
  truth: {stack: truth.tif}
nodes:
  records:
    tool: sample.points
    inputs: {table: polygons, stack: bands}
  folds:
    tool: cv.random
  fit:
    tool: ml.fit
    inputs: {table: records, cv: folds}
    settings: {column: cover}
  predict:
    tool: ml.predict
    inputs: {model: fit.model, predictors: bands}
  assess:
    tool: ml.assess
    note: Without strata, the points would be taken for a sample of the new map's classes.
    inputs: {map: predict.map, table: reference, strata: older_map}
    settings: {column: cover}
  figure:
    tool: report.map
    inputs: {map: predict.map, outlines: polygons}
    settings: {title: "Land cover", outlines_label: training polygons}
  true_areas:
    tool: raster.zonal
    inputs: {stack: truth}
  report:
    tool: report.applicability
    inputs:
      model: fit.model
      predictors: bands
      areas: assess.areas
      accuracy: assess.accuracy
      matrix: assess.matrix
    settings: {title: "Land cover"}
outputs:
  cover.tif: predict.map
  cover.png: figure
  cover.pdf: figure
  areas.csv: assess.areas
  areas.png: assess.areas
  accuracy.csv: assess.accuracy
  accuracy.png: assess.accuracy
  matrix.csv: assess.matrix
  matrix.png: assess.matrix
  true_areas.csv: true_areas
  report: report
