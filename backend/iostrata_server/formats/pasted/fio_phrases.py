"""The phrases of fio's normal output, as patterns."""

import re

from iostrata_server.formats.pasted.fio_rounding import AMOUNT
from iostrata_server.formats.pasted.numbers import NUMBER

_WHOLE = r"\d{1,20}+"
_PAIR = rf"({_WHOLE})/({_WHOLE})"
_DIRECTION = r"\b(read|write|trim|mixed) :"
_UNIT = r"\( (nsec|usec|msec) \)"


def _compile(pattern: str) -> re.Pattern[str]:
    """A space in the pattern stands for any white space, or none."""
    return re.compile(pattern.replace(" ?", " ").replace(" ", r"\s{0,40}+"), re.ASCII | re.IGNORECASE | re.MULTILINE)


# Each phrase has a cheap beginning to search for, and a whole form. One that only begins is damaged.
_PHRASES = {
    "description": (
        r"\(g=\d",
        rf"\(g=({_WHOLE})\): rw=(\w{{1,20}}), bs=([^=]{{1,200}}?), ioengine=([^,\s]{{1,200}}), iodepth=({_WHOLE})",
    ),
    "header": (
        r"\(groupid=",
        rf"\(groupid=({_WHOLE}), jobs=({_WHOLE})\): err= (-?{_WHOLE})(?:[^\n]{{0,300}}?pid=({_WHOLE}))?",
    ),
    "old_summary": (
        rf"{_DIRECTION} io= {AMOUNT}, aggrb",
        rf"{_DIRECTION} io= ({AMOUNT}), aggrb= ({AMOUNT})/s,[^\n]{{0,80}} (?:mint=[^\n]{{0,30}} )?maxt= ({_WHOLE})msec",
    ),
    "summary": (
        rf"{_DIRECTION} bw=",
        rf"{_DIRECTION} bw=({AMOUNT})/s \(({AMOUNT})/s\)(?:,[^=]{{0,120}}io=({AMOUNT})[^=]{{0,40}}"
        rf"run={_WHOLE}-({_WHOLE})msec)?",
    ),
    "headline": (
        rf"{_DIRECTION} iops =",
        # People quote it without its tail. A rate is whole when its “/s” is there, or the other rate follows.
        rf"{_DIRECTION} iops = ({AMOUNT}),? bw = ({AMOUNT})(?:/s|(?= \())"
        rf"(?: \(({AMOUNT})(?:/s)?\))?(?: \(({AMOUNT})/({_WHOLE}) msec\))?",
    ),
    "old_headline": (
        rf"{_DIRECTION} io=",
        rf"{_DIRECTION} io= ({AMOUNT}), bw= ({AMOUNT})/s, iops= ({AMOUNT})"
        r"(?: , runt= (\d{1,20}+) msec|(?= ,|$))",
    ),
    "mean": (
        rf"\b(?:c?lat|sync) {_UNIT} : min",
        rf"(c?lat|sync) {_UNIT} : min=[^=]{{1,40}}=[^=]{{1,40}}= ({NUMBER}) ,(?!\d)",
    ),
    "percentiles": (
        rf"\b\w{{1,8}} percentiles {_UNIT}",
        rf"(\w+?) percentiles {_UNIT} :((?: \|? {NUMBER}th=\[ {_WHOLE}\],?){{0,100}}+)",
    ),
    "cpu": (r"\bcpu : usr", rf"cpu : usr= ({NUMBER})%, sys= ({NUMBER})%"),
    "depths": (r"\bIO depths :", rf"IO depths :((?: (?:>?=)?{_WHOLE}={NUMBER}%,?){{7}})"),
    "issued": (
        r"\bissued[\srwtsd/]{0,12}: total",
        rf"issued[^:]*: total=(?:r=)?({_WHOLE})[,/](?:w=)?({_WHOLE})(?:[,/](?:d=)?({_WHOLE}))?(?=[,\s])",
    ),
    "depth": (
        r"\blatency : target",
        rf"latency : target=({_WHOLE}), window={_WHOLE}, percentile={NUMBER}%, depth=({_WHOLE})",
    ),
    "group": (r"\bRun status group", rf"Run status group ({_WHOLE})"),
    "disk": (
        r": ios=\d",
        rf": ios={_PAIR}, (?:sectors={_PAIR}, )?merge={_PAIR}, ticks={_PAIR}, in_queue={_WHOLE}, "
        rf"util=([-\w.,]{{1,20}})%(, aggr[^%]{{0,300}}%)?",
    ),
    "version": (r"^fio[-\s]\d\S{0,60}$", r"fio[-\s](\S+)"),
    "starting": (r"\bStarting \d", rf"Starting {_WHOLE} (?:process|thread)"),
    "client": (r"^hostname=", r"hostname=([^,\s]{1,255}), be=[^\n]{0,200}?fio=(?:fio-)?([^,\s]{1,60})"),
    "speaker": (r"<[^\s<>]{1,255}>$", r"<([^>]+)>"),
    "signal": (r"\bfio: terminating on signal", rf"fio: terminating on signal ({_WHOLE})"),
    "notice": (r"^(?:<\S{1,255}> )?(?:fio|note|verify|client):\s", r"[^\n]{0,300}"),
}
_ANY_BEGINNING = "|".join(f"(?P<{name}>{start})" for name, (start, _) in _PHRASES.items())
# The look-ahead only saves time: it rules out most places in one step.
BEGINNINGS = _compile(rf"(?=[(:<]|\b[a-z])(?:{_ANY_BEGINNING})")
WHOLE_FORMS = {name: _compile(form) for name, (_, form) in _PHRASES.items()}
# Lines of fio's that add nothing to the figures read here.
ROUTINE = _compile(
    r"(?:<\S{1,255}> )?(?:(?:[sc]?lat|sync|bw) (?:prio[^(]{0,20})?\(|(?:iops|submit|complete|errors|description) :"
    r"|\.\.\.$|…$|fsync/fdatasync|steadystate|(?:high|low) prio|\| \d|>?=64=|(?:\d* zone )?resets|dropped=|short="
    r"|[^\n]{1,300}: you need to specify)"
)
# These come with JSON and terse output too.
PROGRESS = re.compile(r"Jobs: \d|Disk stats \(|[^:]{1,300}+: Laying out IO", re.IGNORECASE)
PERCENTILE = re.compile(rf"({NUMBER})th=\[\s*(\d+)", re.IGNORECASE)
BAND = re.compile(rf"(\d+)=({NUMBER})%")
SIZE_RANGE = re.compile(rf"({AMOUNT})-({AMOUNT})", re.IGNORECASE)
BEFORE_NAME = re.compile(r"^(?:.*\[eta [^\]]*\]|.*\^C|<\S+>)")
ALARMING = re.compile(r"err(?:or)?\b|fail|bad |cannot|can't|unable|not |no |requires|capped", re.IGNORECASE)
