"""Sends a large request to an overloaded allocator, and expects a definite rejection."""

import sys
from pathlib import Path

from dromos import UnavailableError
from dromos.allocator import Allocator, ListAction, Request, Tls

endpoint, certificate_directory, _, namespace = sys.argv[1:]
ca, certificate, key = (Path(certificate_directory) / name for name in ["tls-ca.crt", "tls.crt", "tls.key"])
request = Request(namespace=namespace, lists={"players": ListAction(add_values=["x" * 1_000_000])})

with Allocator(endpoint, Tls(ca, certificate, key, server_name="agones-allocator"), retry=False) as allocator:
    try:
        allocator.allocate(request)
    except UnavailableError as error:
        assert "nothing was allocated" in str(error), error
    else:
        sys.exit("the request was not rejected")
