"""Training, comparing and predicting on a Dask cluster. Only these modules import Dask."""

from importlib.util import find_spec

from clearwood.errors import ClearwoodError

if find_spec("distributed") is None:
    raise ClearwoodError('A cluster needs Dask. In the clone, run: pip install ".[dask]"')
