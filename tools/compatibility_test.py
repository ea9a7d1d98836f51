import runpy
from pathlib import Path


def test_the_page_is_up_to_date():
    tool = runpy.run_path(str(Path(__file__).with_name("compatibility.py")))
    assert tool["PAGE"].read_text(encoding="utf-8") == tool["page"](), "Run tools/compatibility.py"
