"""Turns a chart's Vega-Lite specification into SVG."""

import subprocess
import sys
from functools import cache
from typing import Any

from merlin_site.errors import RunError

_ONE_CHART = "import vl_convert; vl_convert.vegalite_to_svg({'mark': 'point'})"


def svg(spec: dict[str, Any]) -> str:
    _check_address_space()
    import vl_convert  # Even loading it can fail under the limit that was just checked.

    return vl_convert.vegalite_to_svg(spec, allowed_base_urls=[])


@cache
def _check_address_space() -> None:
    """The library's JavaScript engine kills its process if it cannot reserve addresses, so another one tries first."""
    if sys.platform == "win32":
        return
    import resource

    limit, _ = resource.getrlimit(resource.RLIMIT_AS)
    if limit == resource.RLIM_INFINITY:
        return
    if subprocess.run([sys.executable, "-P", "-c", _ONE_CHART], capture_output=True).returncode:
        raise RunError(
            f'the charts cannot be drawn under "ulimit -v {limit // 1024}", since their library reserves far more '
            'addresses than it uses; run "ulimit -v unlimited" first, or build the site in a shell without that limit'
        )
