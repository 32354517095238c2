"""act and actionlint, from conda-forge."""

from merlin_site.errors import UserError
from merlin_site.servers.conda import install

SPECS = {"act": "act=0.2.87", "actionlint": "actionlint"}


def program(name, need):
    try:
        return install(SPECS[name], name)
    except UserError as error:
        return need(False, str(error))
