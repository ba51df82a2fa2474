"""Every benchmark command in the manual names a module that can be run."""

import re
from pathlib import Path

ROOT = Path(__file__).parent.parent


def can_be_run(module):
    """Read the module as text, since importing every benchmark would be slow."""
    path = ROOT.joinpath(*module.split("."))
    if path.is_dir():
        return (path / "__main__.py").is_file()
    file = path.with_suffix(".py")
    return file.is_file() and 'if __name__ == "__main__":' in file.read_text()


def test_documented_commands_name_modules_that_exist():
    commands = {
        (page.name, module)
        for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]
        for module in re.findall(r"python -m (benchmarks(?:\.\w+)*)", page.read_text())
    }
    assert commands
    assert sorted((page, module) for page, module in commands if not can_be_run(module)) == []
