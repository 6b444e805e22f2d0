"""The archive of HEALPix cells that `raster.healpix` makes, and how it is saved."""
