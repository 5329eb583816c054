"""Makes ACPI's table of Arm PMUs, which an x86 kernel shows without reading it."""

import struct


def node(
    number: int,
    kind: int,
    page0: int,
    *,
    page1: int = 0,
    flags: int = 0,
    hid: bytes = b"",
    uid: int = 0,
    affinity: int = 0,
    identity: int = 0,
) -> bytes:
    return struct.pack("<HBBI8sIQQ12xII", 56, flags, kind, number, hid, uid, page0, page1, affinity, identity)


def table(*nodes: bytes) -> bytes:
    body = b"".join(nodes)
    header = struct.pack(
        "<4sIBB6s8sI4sI", b"APMT", 36 + len(body), 0, 0, b"PERFCD", b"PERFCORE", 1, b"PERF", 1
    )
    whole = bytearray(header + body)
    whole[9] = -sum(whole) % 256
    return bytes(whole)
