"""The package that a user's plug-in is loaded into, where its name can hide no library's.

The worker of a process pool finds a function by importing its module. It inherits `sys.path`, which
holds the plug-in's folder, so this package looks for its modules there.
"""

import sys

__path__ = sys.path
