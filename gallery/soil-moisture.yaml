# Soil moisture week by week, from dated readings and a netCDF file, and a heat wave that has no support.
#
# All data are generated. The probes were read in 2021 and 2022, and the maps are of the summer of 2023.
# yaml-language-server: $schema=../schemas/graph.json
format: 1
inputs:
  readings: {table: readings.csv, x: x, y: y, crs: "EPSG:32633"}
  drivers: {stack: drivers.nc}
  summer: {stack: drivers.nc, time: [2023-06, 2023-08]}
nodes:
  records:
    tool: sample.points
    note: Each reading gets the warmth and the rain of its own week.
    inputs: {table: readings, stack: drivers}
    settings: {time: day}
  folds:
    tool: cv.spacetime
    note: The scores are those of new probes in new periods.
    settings: {site: probe, time: day, k: 4, consecutive: true}
  fit:
    tool: ml.fit
    inputs: {table: records, cv: folds}
    settings: {column: moisture}
  predict:
    tool: ml.predict
    inputs: {model: fit.model, predictors: summer}
  months:
    tool: stack.reduce
    inputs: {stack: predict.map}
    settings: {by: month}
  figure:
    tool: report.map
    inputs: {map: predict.map}
    settings:
      title: Soil moisture before, in and after a heat wave
      layers: [2023-06-12, 2023-07-03, 2023-07-17, 2023-08-28]
      label: Soil moisture
      units: "%"
      colours: YlGnBu
      panels_across: 2
outputs:
  moisture.nc: predict.map
  monthly.nc: months
  weeks.png: figure
  scores.csv: fit.scores
