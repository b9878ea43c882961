"""Look up a URL's host and fetch from it, as a job that downloads its data would."""

import argparse
import http.client
import socket
import sys
import urllib.request
from urllib.parse import urlsplit

MOST_BYTES = 1 << 20
PATIENCE_SECONDS = 30


def fetch(url: str) -> None:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not (host := parts.hostname):
        sys.exit("the URL must start with http:// or https://, and a host")
    try:
        addresses = sorted({str(found[4][0]) for found in socket.getaddrinfo(host, None)})
    except OSError as problem:
        sys.exit(f"could not resolve host {host}: {problem}")
    if host in addresses:
        sys.exit(f"{host} is an address, so it would not test DNS: give a URL with a host name")
    print(f"resolved {host} to {', '.join(addresses)}")
    try:
        with urllib.request.urlopen(url, timeout=PATIENCE_SECONDS) as answer:
            print(f"fetched {len(answer.read(MOST_BYTES))} bytes from {host}: HTTP {answer.status}")
    except (OSError, http.client.HTTPException) as problem:
        sys.exit(f"cannot fetch from {host}: {problem}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url")
    try:
        fetch(parser.parse_args().url)
    except ValueError as problem:
        sys.exit(f"the URL is malformed: {problem}")
