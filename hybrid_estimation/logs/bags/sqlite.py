"""sqlite3 storage. The user's files are only ever read."""

from __future__ import annotations

import shutil
import sqlite3
from contextlib import closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from hybrid_estimation.logs.bags.sqlite_salvage import page_size, salvage
from hybrid_estimation.logs.bags.streams import STREAM_ERRORS, Stream
from hybrid_estimation.logs.bags.topics import LARGEST_MESSAGE, Contents, DamageError, Topic

MAGIC = b"SQLite format 3\0"


def read_sqlite(path: Path, contents: Contents) -> None:
    """Add the file's messages to ``contents``."""
    journal = path.with_name(f"{path.name}-wal")
    if not (journal.is_file() and journal.stat().st_size):
        _read_database(path, "?immutable=1", contents)
        return
    # After a crash the last messages are in the journal, and replaying it writes to the database.
    with TemporaryDirectory() as folder:
        copy = Path(folder, "bag.db3")
        shutil.copyfile(path, copy)
        shutil.copyfile(journal, f"{copy}-wal")
        _read_database(copy, "", contents)


def read_sqlite_stream(stream: Stream, contents: Contents) -> None:
    """The same for a compressed file, which SQLite cannot search until it is written out."""
    with TemporaryDirectory() as folder:
        copy = Path(folder, "bag.db3")
        with copy.open("wb") as target, suppress(*STREAM_ERRORS):  # SQLite reports a short file
            while block := stream.read1(1 << 20):
                target.write(block)
        read_sqlite(copy, contents)


def _read_database(path: Path, options: str, contents: Contents) -> None:
    topics: dict[int, Topic] = {}
    counts = contents.counts()
    try:
        with closing(sqlite3.connect(path.resolve().as_uri() + options, uri=True)) as database:
            database.text_factory = lambda text: text.decode(errors="replace")
            # Without this, SQLite refuses a file that is shorter than its header says.
            database.execute("PRAGMA writable_schema = ON")
            topics = _read_topics(database, contents)
            if path.stat().st_size % page_size(path):  # SQLite would fill it up with zeros
                raise DamageError("its last page is torn")
            _read_messages(database, topics)
    except (DamageError, sqlite3.Error, UnicodeDecodeError) as error:
        contents.keep_only(counts)
        salvage(path, topics)
        raise DamageError(str(error)) from error


def _read_topics(database: sqlite3.Connection, contents: Contents) -> dict[int, Topic]:
    definitions = {}
    with suppress(sqlite3.Error):  # Humble and older record none
        query = "SELECT topic_type, encoded_message_definition FROM message_definitions"
        definitions = dict(database.execute(query))
    return {
        number: topic
        for number, name, kind in database.execute("SELECT id, name, type FROM topics")
        if (topic := contents.declare(str(name), str(kind), str(definitions.get(kind) or "")))
    }


def _read_messages(database: sqlite3.Connection, topics: dict[int, Topic]) -> None:
    rows = database.execute(
        "SELECT topic_id, data, timestamp FROM messages NOT INDEXED"
        f" WHERE topic_id IN ({','.join('?' * len(topics))}) AND length(data) <= ?"
        " AND typeof(data) = 'blob' AND typeof(timestamp) = 'integer' AND timestamp >= 0",
        (*topics, LARGEST_MESSAGE),
    )
    for number, message, received in rows:
        if (topic := topics.get(number)) is not None:
            topic.add(message, received)
