"""New files appear whole and overwrite nothing, with or without hard links."""

import errno
import stat
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from memory.store import files
from memory.store.files import whole_file


@pytest.fixture(params=["with hard links", "without"])
def folder(request, tmp_path, monkeypatch):
    def refuse(*_, **__):
        raise OSError(errno.EPERM, "Operation not permitted")

    if request.param == "without":
        monkeypatch.setattr("os.link", refuse)
    return tmp_path


def test_of_simultaneous_writers_one_wins_whole(folder):
    path, together = folder / "key", threading.Barrier(8)

    def write(text):
        with whole_file(path) as draft:
            draft.write_text(text)
            together.wait()
        return text

    with ThreadPoolExecutor(8) as threads:
        writes = [threads.submit(write, letter * 1000) for letter in "abcdefgh"]
    assert [write.result() for write in writes if not write.exception()] == [path.read_text()]
    assert sum(isinstance(write.exception(), FileExistsError) for write in writes) == 7
    assert (list(folder.iterdir()), stat.S_IMODE(path.stat().st_mode)) == ([path], 0o600)


def test_a_failure_leaves_nothing(folder):
    with pytest.raises(KeyboardInterrupt), whole_file(folder / "saved") as draft:
        draft.write_text("Half")
        raise KeyboardInterrupt
    assert not any(folder.iterdir())


def test_a_link_that_leads_nowhere_is_not_overwritten(folder):
    with pytest.raises(FileExistsError), whole_file(folder / "saved"):
        (folder / "saved").symlink_to("elsewhere")
    assert [path.is_symlink() for path in folder.iterdir()] == [True]


def test_macos_is_asked_to_empty_the_drives_cache(tmp_path, monkeypatch):
    commands = []
    monkeypatch.setattr(files.sys, "platform", "darwin")
    monkeypatch.setattr("fcntl.F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr("fcntl.fcntl", lambda _, command: commands.append(command))
    with whole_file(tmp_path / "saved"):
        pass
    assert commands == [51, 51]  # The file and its folder.
