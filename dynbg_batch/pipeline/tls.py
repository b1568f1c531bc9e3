"""Importing this keeps one broken TLS connection from breaking the others. Dask's processes can preload it.

After a broken pipe, Python leaves the error in OpenSSL's queue, where the thread's next read finds it and fails,
whichever connection that is on. This module can go once https://github.com/python/cpython/issues/148594 is fixed.
"""

import ssl
from contextlib import suppress

from tornado.iostream import SSLIOStream

_close = SSLIOStream.close_fd
_SPARE_CONTEXT = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


def _close_and_clear_errors(self: SSLIOStream) -> None:
    _close(self)
    with suppress(ssl.SSLError):
        _SPARE_CONTEXT.set_ciphers("none")  # Python has no call to empty the queue, but does so when this fails


SSLIOStream.close_fd = _close_and_clear_errors  # type: ignore[assignment, method-assign]
