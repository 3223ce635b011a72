"""The round trips that TCP has timed on this host's connections, from the kernel's sock_diag. It sends no packet."""

import socket
import struct
from collections.abc import Iterator
from ipaddress import ip_address

_NETLINK_SOCK_DIAG, _BY_FAMILY, _DUMP_REQUEST = 4, 20, 0x301
_ESTABLISHED, _INFO = 1, 2
_HEADER, _ATTRIBUTE = struct.Struct("=IHHII"), struct.Struct("=HH")
# inet_diag_req_v2, and of inet_diag_msg the peer's port and address.
_REQUEST, _SOCKET = struct.Struct("=BBBxI48x"), struct.Struct("!6xH16x16s32x")
# Of tcp_info: tcpi_rtt and tcpi_min_rtt.
_ROUND_TRIPS = struct.Struct("=68xI76xI")
_NEVER_TIMED = 2**32 - 1


def round_trips_us(address: str, port: int) -> list[tuple[int, int]]:
    """The least and the smoothed, of each connection to that peer. Empty if the kernel does not tell."""
    peer = ip_address(address)
    try:
        sockets = list(_established(socket.AF_INET6 if peer.version == 6 else socket.AF_INET))
    except OSError:
        return []
    found = []
    for message in sockets:
        peer_port, peer_address = _SOCKET.unpack_from(message)
        if peer_port == port and peer_address.startswith(peer.packed):
            info = dict(_parts(message[_SOCKET.size :], _ATTRIBUTE)).get(_INFO, b"")
            if len(info) >= _ROUND_TRIPS.size:
                smoothed_us, least_us = _ROUND_TRIPS.unpack_from(info)
                found += [(least_us, max(least_us, smoothed_us))] * (least_us != _NEVER_TIMED)
    return found


def _established(family: int) -> Iterator[bytes]:
    request = _REQUEST.pack(family, socket.IPPROTO_TCP, 1 << (_INFO - 1), 1 << _ESTABLISHED)
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, _NETLINK_SOCK_DIAG) as kernel:
        kernel.settimeout(2)
        kernel.send(_HEADER.pack(_HEADER.size + len(request), _BY_FAMILY, _DUMP_REQUEST, 1, 0) + request)
        while True:
            for kind, message in _parts(kernel.recv(65536), _HEADER):
                if kind != _BY_FAMILY:  # the end, or an error
                    return
                yield message


def _parts(data: bytes, header: struct.Struct) -> Iterator[tuple[int, bytes]]:
    """Netlink's messages and their attributes both begin with a length and a type, and are padded to four bytes."""
    at = 0
    while at + header.size <= len(data):
        length, kind, *_ = header.unpack_from(data, at)
        yield kind, data[at + header.size : at + length]
        at += max(header.size, (length + 3) & ~3)
