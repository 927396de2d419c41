"""What `tee` and `sh` do for a run, for images that lack them. Run by its path, as a program."""

import os
import signal
import sys


def command(name: str) -> list[str]:
    return [sys.executable, "-I", "-S", __file__, name]


def tee(paths: list[str]) -> int:
    """Copy standard input to standard output and the ends of the files, past any that fail."""
    failed = False
    sinks = [1]
    for path in paths:
        try:
            sinks.append(os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o666))
        except OSError:
            failed = True
    while data := os.read(0, 65536):
        for sink in list(sinks):
            try:
                rest = memoryview(data)
                while rest:
                    rest = rest[os.write(sink, rest) :]
            except OSError:
                sinks.remove(sink)
                failed = True
    return int(failed)


def gate(program: list[str]) -> int:
    """Become the program, once the supervisor has written to standard input."""
    if not os.read(0, 1):
        return 1
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    # Python ignores these, and the program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execvp(program[0], program)
    except OSError as error:
        print(f"{program[0]}: {error.strerror}", file=sys.stderr)
        # A shell's codes.
        return 127 if isinstance(error, FileNotFoundError) else 126


if __name__ == "__main__":
    sys.exit({"tee": tee, "gate": gate}[sys.argv[1]](sys.argv[2:]))
