"""Serves moto's Glue on loopback until its input ends.

moto ignores the VersionId of an update, so writers would overwrite each other.
This adds the check that Glue makes.
"""

import logging
import sys
import threading

from moto.core.exceptions import JsonRESTError
from moto.glue.responses import GlueResponse
from moto.moto_server.werkzeug_app import create_backend_app
from werkzeug.serving import make_server

unchecked_update = GlueResponse.update_table


def update_table(self: GlueResponse) -> object:
    expected = self._get_param("VersionId")
    table = self.glue_backend.get_table(self._get_param("DatabaseName"), self._get_param("TableInput")["Name"])
    if expected not in (None, table.as_dict()["VersionId"]):
        raise JsonRESTError("ConcurrentModificationException", "The table has a newer version.")
    return unchecked_update(self)


GlueResponse.update_table = update_table
logging.getLogger("werkzeug").setLevel(logging.ERROR)
# One request at a time, which makes the check and the update one step.
server = make_server("127.0.0.1", 0, create_backend_app("glue"), threaded=False)
threading.Thread(target=server.serve_forever, daemon=True).start()
print(f"listening on 127.0.0.1:{server.server_port}", file=sys.stderr, flush=True)
sys.stdin.read()
