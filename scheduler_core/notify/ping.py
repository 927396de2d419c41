"""Pinging a URL with a GET request."""

import requests

from scheduler_core.errors import SchedulerError

_TIMEOUT_SECONDS = 10


def ping(url: str) -> None:
    """The errors of `requests` quote the URL, which is a secret; these do not."""
    try:
        with requests.get(url, timeout=_TIMEOUT_SECONDS, stream=True) as response:
            if not response.ok:
                raise SchedulerError(f"the server answered HTTP {response.status_code}")
    except requests.Timeout:
        raise SchedulerError(f"no answer within {_TIMEOUT_SECONDS} s") from None
    except requests.RequestException as error:
        raise SchedulerError(f"no connection ({type(error).__name__})") from None
