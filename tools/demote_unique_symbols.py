"""Turns the STB_GNU_UNIQUE symbols of the shared libraries named as arguments into weak ones.

GCC gives that binding to static variables of inline functions, and the loader then keeps one of each name for the whole
process, whichever library it came from. Our protobuf would parse with the tables of the one that PyTorch had loaded.
"""

import shutil
import sys
from pathlib import Path

from elftools.elf.elffile import ELFFile

_STB_WEAK, _STB_GNU_UNIQUE = 2, 10
_ST_INFO_OFFSET = 4  # In an Elf64_Sym. The binding is the high half of this byte.


def demote(library: Path) -> None:
    with library.open("rb") as file:
        symbols = ELFFile(file).get_section_by_name(".dynsym").header
    contents = bytearray(library.read_bytes())
    for info in range(symbols.sh_offset + _ST_INFO_OFFSET, symbols.sh_offset + symbols.sh_size, symbols.sh_entsize):
        if contents[info] >> 4 == _STB_GNU_UNIQUE:
            contents[info] = _STB_WEAK << 4 | contents[info] & 0xF
    # A new file, since the installer links this one into other environments.
    copy = library.with_name(library.name + ".new")
    copy.write_bytes(contents)
    shutil.copymode(library, copy)
    copy.replace(library)


if __name__ == "__main__":
    for name in sys.argv[1:]:
        demote(Path(name).resolve())
