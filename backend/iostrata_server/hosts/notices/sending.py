"""One attempt to send a message through Apprise, and why it failed."""

import logging
import re
from dataclasses import dataclass
from urllib.parse import parse_qs, unquote, urlsplit

# Apprise's default of 4 s is less than a workflow or a ticket system may take.
_WAIT_S = 30
_LONGEST_CALL_S = 300
_LONGEST_REASON = 500

# Apprise's own words may quote an address. It names the cause of a connection's failure only when debugging.
_APPRISE_LOG = logging.getLogger("apprise")
_APPRISE_LOG.propagate = False
_APPRISE_LOG.setLevel(logging.DEBUG)

_SOCKET_FAULT = "Socket Exception"
# As `requests` and `smtplib` word it, once connected.
_NO_ANSWER = re.compile("Read timed out|unexpectedly closed: timed out")
# The rest of such a message holds the address, in forms that masking would miss.
_CAUSE = re.compile(
    r"(?:\[(?:Errno -?\d+|SSL[^\]]*)\] |\(\d{3}, b?['\"])[^'\"()]+|timed out|closed connection without response"
)


@dataclass(frozen=True)
class Failure:
    reason: str
    may_have_arrived: bool = False


def as_apprise_address(url: str) -> str:
    """A web address of no service that Apprise knows is a webhook, which is sent JSON."""
    if not re.match("https?://", url, re.IGNORECASE) or service_of(url):
        return url
    try:
        parts = urlsplit(url)
    except ValueError:
        return url
    # Apprise takes a parameter as its own option unless it begins with a minus.
    query = "&".join(f"-{parameter}" for parameter in parts.query.split("&") if parameter)
    return parts._replace(scheme="jsons" if parts.scheme == "https" else "json", query=query, fragment="").geturl()


def service_of(url: str) -> str | None:
    """None if Apprise does not know such an address."""
    import apprise  # slow to import, and most dashboards send nothing

    plugin = apprise.Apprise.instantiate(url)
    return str(plugin.service_name) if plugin else None


def send(url: str, title: str, body: str) -> Failure | None:
    import apprise

    asset = apprise.AppriseAsset(async_mode=False, app_id="iostrata", service_timeout=_LONGEST_CALL_S)
    sender, options = apprise.Apprise(url, asset=asset), parse_qs(url.partition("?")[2])
    for plugin in sender:
        if "rto" not in options:
            plugin.socket_read_timeout = _WAIT_S
        if "cto" not in options:  # mail waits this long for its answers too
            plugin.socket_connect_timeout = _WAIT_S
    text = apprise.NotifyFormat.TEXT
    with sender.notify(title=_inert(title), body=_inert(body), body_format=text, log_level=logging.DEBUG) as result:
        if result:
            return None
        entries, timed_out = list(result.logs()), result.timeout_count > 0
    faults = " ".join(entry.message for entry in entries if entry.message.startswith(_SOCKET_FAULT))
    if timed_out or _NO_ANSWER.search(faults):
        return Failure("It was sent, but no answer came in time, so it may have arrived.", may_have_arrived=True)
    reasons = [entry.message for entry in entries if entry.level in ("WARNING", "ERROR")]
    reasons += [re.sub(r"^\((\d+), b?.", r"\1 ", cause).strip() + "." for cause in _CAUSE.findall(faults)]
    return Failure(_without_address(" ".join(dict.fromkeys(reasons)), url)[:_LONGEST_REASON] or "It was not accepted.")


def _without_address(text: str, url: str) -> str:
    address = url.partition("://")[2]
    for part in sorted(re.findall(r"[^\s:/@?&=#]{4,}", f"{address} {unquote(address)}"), key=len, reverse=True):
        text = text.replace(part, "…")
    return text


def _inert(text: str) -> str:
    """A run's name must not become a mention."""
    return text.replace("@", "@\u200b").replace("<", "<\u200b")
