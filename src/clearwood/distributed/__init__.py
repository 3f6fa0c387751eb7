"""Training, comparing and predicting on a Dask cluster. Only these modules import Dask."""

from clearwood.runtime.extras import require

require("distributed", extra="dask", purpose="A cluster")
