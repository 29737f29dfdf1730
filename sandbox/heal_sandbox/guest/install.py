"""Installs a project's dependencies while its image is built. The order comes on stdin, and is kept only in memory."""

import base64
import json
import os
import subprocess
import sys

order = json.loads(sys.stdin.buffer.readline())
for path, content in order["files"].items():
    os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    with open(path, "wb") as file:
        file.write(base64.b64decode(content))
for arguments in order["installs"]:
    command = [sys.executable, "-I", "-m", "pip", "install", "--no-input", "--no-cache-dir", "--quiet", *arguments]
    if code := subprocess.call(command, env=os.environ | order["variables"], stdin=subprocess.DEVNULL):
        sys.exit(code)
