"""Analysis on other machines, through Dask. Only the small pictures travel: no header, name or ID."""

from importlib.util import find_spec

from node.support.errors import NodeError

if find_spec("distributed") is None:
    raise NodeError('a cluster needs Dask.\nInstall the cluster extra: pip install ".[cluster]".')
