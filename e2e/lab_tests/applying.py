"""Applies printed configuration as a user would."""

import shlex


def apply(sh, configuration, **variables):
    """Options, which go into a line of the user's own, are left to the caller."""
    exports = "".join(f"export {name}={shlex.quote(value)}\n" for name, value in variables.items())
    for advice in configuration:
        if advice["path"] is None:
            sh(exports + advice["text"])
        elif not advice["is_options"]:
            path = shlex.quote(advice["path"])
            sh(f"mkdir -p $(dirname {path}); printf %s {shlex.quote(advice['text'])} >>{path}")
        sh(exports + advice["check"] + " || true")
