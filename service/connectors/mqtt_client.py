"""The MQTT library's client, made fit for a backlog of small messages."""

from io import BytesIO
from typing import Final

from paho.mqtt import client as paho
from paho.mqtt.enums import MQTTErrorCode

_CHUNK: Final = 1 << 16


class Client(paho.Client):
    """It reads its socket a chunk at a time. The library would make four system calls for each message."""

    _chunk = BytesIO()
    _unread = 0

    def _sock_recv(self, bufsize: int) -> bytes:
        if not self._unread:
            data = super()._sock_recv(_CHUNK)
            self._chunk, self._unread = BytesIO(data), len(data)
            # A ping's answer can wait behind a backlog, and the library would hang up on a broker that is alive.
            self._ping_t = 0
        self._unread -= len(data := self._chunk.read(bufsize))
        return data

    def loop_read(self, max_packets: int = 1) -> MQTTErrorCode:
        """The socket does not tell of what is left in the chunk. Acknowledgements and pings go out meanwhile."""
        code = super().loop_read(max_packets)
        while self._unread and not code:
            code = (
                (self.want_write() and self.loop_write())
                or self.loop_misc()
                or super().loop_read(max_packets)
            )
        return code
