import runpy
from pathlib import Path


def test_the_pages_are_up_to_date():
    for path, text in runpy.run_path(str(Path(__file__).with_name("reference.py")))["pages"]().items():
        assert path.read_text(encoding="utf-8") == text, "Run tools/reference.py"
