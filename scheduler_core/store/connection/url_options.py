"""The options in a URL, which were often written for a client in another language."""

import re
from collections.abc import Collection

from sqlalchemy import URL

_IGNORED = {
    # Text always travels as full UTF-8.
    *("characterencoding", "charset", "clientencoding", "collation", "encoding", "useunicode"),
    # Transactions, prepared statements and the pool are set up by the store itself.
    *("autocommit", "autoreconnect", "connectionlimit", "maxoverflow", "pgbouncer", "pool"),
    *("poolprepping", "poolrecycle", "poolsize", "pooltimeout", "preparedstatementcachesize"),
    *("preparedstatements", "preparethreshold", "reconnect", "sockettimeout"),
    *("statementcachesize", "timeout", "commandtimeout"),
    # No column holds a date.
    *("loc", "parsetime", "servertimezone", "timezone"),
    # These mean something only to another client, or to the platform that made the URL.
    *("allowpublickeyretrieval", "asyncfallback", "serverversion", "supa"),
}


def normalize(word: str) -> str:
    """One spelling for ssl-mode, ssl_mode and sslMode."""
    return re.sub(r"[-_\s]", "", word).lower()


def pop_options(url: URL, names: Collection[str]) -> tuple[URL, list[tuple[str, str]]]:
    """The URL without the options of these normalized names, and those options as written."""
    removed = [
        (key, value)
        for key, values in url.query.items()
        if normalize(key) in names
        # URL.normalized_query fails in SQLAlchemy 2.0.0.
        for value in ([values] if isinstance(values, str) else values)
    ]
    return url.difference_update_query([key for key, _ in removed]), removed


def without_ignored_options(url: URL) -> URL:
    return pop_options(url, _IGNORED)[0]
