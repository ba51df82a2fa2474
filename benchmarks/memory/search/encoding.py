"""An encoder that keeps its output on disk, so that a benchmark's second run skips minutes of encoding."""

import argparse
import sqlite3
import threading
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from assistant.settings import DEFAULT_ENCODER
from memory.search.encoder import Encoder, Floats
from memory.search.encoder_files import find_files
from memory.text import Span


class CachingEncoder(Encoder):
    def __init__(self, name: str, cache: Path) -> None:
        self._lock = threading.Lock()
        self._cache = sqlite3.connect(cache, timeout=60, isolation_level=None, check_same_thread=False)
        self._cache.executescript(
            "PRAGMA journal_mode=WAL; PRAGMA synchronous=OFF;"
            "CREATE TABLE IF NOT EXISTS output (key TEXT PRIMARY KEY, spans BLOB, vectors BLOB)"
        )
        super().__init__(name, *find_files(name))

    def run(self, text: str) -> tuple[Floats, list[Span]]:
        key = f"{self.name} {text}"
        with self._lock:
            row = self._cache.execute("SELECT spans, vectors FROM output WHERE key = ?", (key,)).fetchone()
            if row is None:
                vectors, spans = super().run(text)
                row = np.array(spans, np.int32).tobytes(), vectors.astype(np.float32).tobytes()
                self._cache.execute("INSERT OR IGNORE INTO output VALUES (?, ?, ?)", (key, *row))
        spans = [(start, end) for start, end in np.frombuffer(row[0], np.int32).reshape(-1, 2).tolist()]
        return np.frombuffer(row[1], np.float32).reshape(len(spans), -1), spans


def add_encoder_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--encoder", default=DEFAULT_ENCODER, help="a hub name or a folder")
    parser.add_argument("--cache", type=Path, help="a file that keeps the encoder's output (about 4 GB)")


def open_encoder(options: argparse.Namespace) -> Encoder:
    threadpool_limits(1, "blas")
    if options.cache:
        return CachingEncoder(options.encoder, options.cache)
    return Encoder(options.encoder, *find_files(options.encoder))
