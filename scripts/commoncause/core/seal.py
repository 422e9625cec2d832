"""Checksums and an index at a file's end, past the last byte that HDF5 reads.

HDF5 checks no numbers, and damaged bytes can crash it or send it round a loop. So a file is
checked before HDF5 sees it. The index repeats the file's attributes, which HDF5 would take a
hundred times as long to find. A program that saves the data again leaves the seal behind.

    NetCDF-4 | index, as JSON | SHA-256 of the index | the index's size | MAGIC
"""

import json
import os
import struct
from hashlib import sha256
from typing import Any, BinaryIO

from commoncause.core import hdf5

MAGIC = b"commoncause seal"
FOOTER = struct.Struct(f"<32sQ{len(MAGIC)}s")


def sealed(image: bytes, index: dict[str, Any]) -> bytes:
    image = hdf5.canonical(image)
    text = json.dumps(index | {"size": len(image), "sha256": sha256(image).hexdigest()}).encode()
    return image + text + FOOTER.pack(sha256(text).digest(), len(text), MAGIC)


def read_index(file: BinaryIO) -> dict[str, Any] | None:
    """None if the file was never sealed. A broken seal raises."""
    end = file.seek(-FOOTER.size, os.SEEK_END)
    digest, size, magic = FOOTER.unpack(file.read())
    if magic != MAGIC:
        file.seek(0)
        if len(head := file.read(128)) < 128 or hdf5.is_canonical(head):
            raise ValueError("the file's end is lost")
        return None
    start = file.seek(max(end - size, 0))
    text = file.read(end - start)
    if sha256(text).digest() != digest or (index := json.loads(text))["size"] != start:
        raise ValueError("the index does not match its checksum, or the file's size")
    return index


def checked_image(file: BinaryIO, index: dict[str, Any]) -> bytes:
    file.seek(0)
    image = file.read(index["size"])
    if sha256(image).hexdigest() != index["sha256"]:
        raise ValueError("the file does not match its checksum")
    return image
