"""Starts the bridge. Old Pythons must get as far as the version check."""

import os
import sys

if sys.version_info < (3, 12):  # noqa: UP036
    version = sys.version.split()[0]
    os.write(0, ('{"Unfit":{"OldPython":"' + version + '"}}\n').encode())
    sys.exit()

sys.path.insert(0, sys.argv.pop())
bridge = __import__("digline_bridge")
del sys.path[0]
bridge.serve()
