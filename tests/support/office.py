"""Builds workbooks and Microsoft's compound files for tests."""

import io
import struct
import zipfile

import xlsxwriter

_SECTOR = 512
_SMALL_SECTOR = 64
_SMALL_STREAM = 4096
_NONE, _END, _TABLE = -1, -2, -3


def xlsx_file(fill, **options):
    """Return the bytes of an XLSX file, which `fill` writes through the XlsxWriter workbook it is given."""
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"in_memory": True, **options}) as book:
        fill(book)
    return file.getvalue()


def zip_file(members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return file.getvalue()


def compound_file(root):
    """Return the bytes of a compound file of under 60 kB. `root` maps names to bytes, or to further maps."""
    body, table, small_body, small_table, entries = bytearray(_SECTOR), [_TABLE], bytearray(), [], []

    def store(data, body=body, table=table, size=_SECTOR):
        first, count = len(table), -(-len(data) // size)
        table += [*range(first + 1, first + count), _END][:count]
        body += data.ljust(count * size, b"\0")
        return first if data else _END

    def add(folder):
        """Add a folder's entries as a chain of siblings, and return the first."""
        sibling = _NONE
        for name, value in folder.items():
            if isinstance(value, dict):
                entries.append(_entry(name, 1, sibling, add(value), 0, 0))
            else:
                place = (small_body, small_table, _SMALL_SECTOR) if len(value) < _SMALL_STREAM else ()
                entries.append(_entry(name, 2, sibling, _NONE, store(value, *place), len(value)))
            sibling = len(entries)
        return sibling

    top = _entry("Root Entry", 5, _NONE, add(root), store(small_body), len(small_body))
    directory, small_start = store(top + b"".join(entries)), store(_numbers(small_table))
    body[:_SECTOR] = _numbers(table)
    layout = (1, directory, 0, _SMALL_STREAM, small_start, len(_numbers(small_table)) // _SECTOR, _END, 0, 0)
    header = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + struct.pack("<16x5H10x9i", 62, 3, 0xFFFE, 9, 6, *layout)
    return header.ljust(_SECTOR, b"\xff") + bytes(body)


def _entry(name, kind, sibling, child, start, size):
    encoded = name.encode("utf-16-le")
    return struct.pack(
        "<64sH2B3i36xiq", encoded, len(encoded) + 2, kind, 1, _NONE, sibling, child, start, size
    )


def _numbers(values):
    data = struct.pack(f"<{len(values)}i", *values)
    return data + b"\xff" * (-len(data) % _SECTOR)
