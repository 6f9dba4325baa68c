"""Types a line at the prompt of the command in the arguments, and prints what the terminal shows."""

import contextlib
import os
import pty
import sys

line = sys.stdin.buffer.read()
pid, terminal = pty.fork()
if pid == 0:
    os.execv(sys.argv[1], sys.argv[1:])

shown = b""
while b"> " not in shown:
    shown += os.read(terminal, 4096)
os.write(terminal, line)
with contextlib.suppress(OSError):  # That is how a terminal ends.
    while more := os.read(terminal, 4096):
        shown += more
sys.stdout.buffer.write(shown)
sys.exit(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
