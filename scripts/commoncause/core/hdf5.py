"""The little that we must know of HDF5's own bytes, as its file format specification gives it."""

import struct

SIGNATURE = b"\x89HDF\r\n\x1a\n"
# NetCDF's files in memory start with a superblock of version 2, and then the root group's header.
_END, _ROOT = 28, 48
_TIMES = slice(_ROOT + 6, _ROOT + 22)
_MASK = 0xFFFFFFFF


def canonical(image: bytes) -> bytes:
    """A file that was made in memory, less its padding and the time at which it was made."""
    if not _has_times(image):
        return image
    data = bytearray(image[: struct.unpack_from("<Q", image, _END)[0]])
    flags = data[_ROOT + 5]
    start, width = _TIMES.stop + 4 * bool(flags & 0x10), 1 << (flags & 3)
    end = start + width + int.from_bytes(data[start : start + width], "little")
    data[_TIMES] = bytes(16)
    struct.pack_into("<I", data, end, _lookup3(data[_ROOT:end]))
    return bytes(data)


def is_canonical(data: bytes) -> bool:
    """Other writers store true times or none, so this marks the start of a file as ours."""
    return _has_times(data) and data[_TIMES] == bytes(16)


def _has_times(data: bytes) -> bool:
    return (
        len(data) >= _TIMES.stop
        and data.startswith(SIGNATURE)
        and data[8:11] in (b"\2\x08\x08", b"\3\x08\x08")
        and data.startswith(b"OHDR\2", _ROOT)
        and bool(data[_ROOT + 5] & 0x20)
    )


def _lookup3(data: bytearray) -> int:
    """Bob Jenkins's hash, which ends each of HDF5's headers."""

    def rotated(x: int, bits: int) -> int:
        return (x << bits | x >> (32 - bits)) & _MASK

    a = b = c = (0xDEADBEEF + len(data)) & _MASK
    blocks = list(struct.iter_unpack("<3I", data + bytes(-len(data) % 12)))
    for count, block in enumerate(blocks, start=1):
        a, b, c = ((x + y) & _MASK for x, y in zip((a, b, c), block, strict=True))
        for bits in (4, 6, 8, 16, 19, 4) if count < len(blocks) else ():
            a, b, c = b, (c + b) & _MASK, ((a - c) & _MASK) ^ rotated(c, bits)
    for bits in (14, 11, 25, 16, 4, 14, 24):
        a, b, c = b, ((c ^ b) - rotated(b, bits)) & _MASK, a
    return b
