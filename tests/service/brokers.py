"""Mosquitto, nats-server and librdkafka's mock cluster, behind one interface.

The service reaches the first two over TLS and with a password. The tests' own clients use neither.
"""

import asyncio
import ctypes
import getpass
import subprocess
from pathlib import Path

import confluent_kafka
import nats
import psutil
from paho.mqtt import client as paho
from paho.mqtt import publish

from .programs import Program, free_port

PASSWORD = "s3cret/#@"


def certificate(folder):
    """One that is its own authority, for both ends."""
    pem = folder / "own.pem"
    words = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost"
    more = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", pem, "-out", pem]
    subprocess.run([*words.split(), *more], check=True, capture_output=True)
    return pem


def _settings(url):
    return f'url = "{url}"\nusername = "ann"\npassword = "${{PASSWORD}}"\nca_file = "own.pem"\n'


class Mosquitto(Program):
    def __init__(self, folder):
        secure, passwords, pem = free_port(), folder / "passwords", certificate(folder)
        super().__init__(folder, free_port(), "mosquitto", "-c", folder / "mosquitto.conf")
        subprocess.run(["mosquitto_passwd", "-c", "-b", passwords, "ann", PASSWORD], check=True)
        (folder / "mosquitto.conf").write_text(f"""
user {getpass.getuser()}
allow_anonymous true
password_file {passwords}
max_queued_messages 0
persistence true
persistence_location {folder}/
listener {secure} 127.0.0.1
certfile {pem}
keyfile {pem}
listener {self.port} 127.0.0.1
""")
        self.source = _settings(f"mqtts://127.0.0.1:{secure}/events/+") + 'id_field = "n"\n'
        self.route = _settings(f"mqtts://127.0.0.1:{secure}/alerts")

    def __enter__(self):
        self.start()
        self._listen(lambda _: True)
        return self

    def crash(self):
        """Mosquitto writes its queues only now and then, so a kill would have the broker itself lose messages."""
        self.stop()

    def publish(self, payloads, topic="events/a", retain=False):
        publish.multiple([(topic, one, 1, retain) for one in payloads], "127.0.0.1", self.port)

    def alerts(self, is_all):
        return self._listen(is_all)

    def _listen(self, is_all):
        client = paho.Client(paho.CallbackAPIVersion.VERSION2, "listener", clean_session=False)
        found, subscribed = [], []
        client.on_message = lambda _client, _data, message: found.append(message.payload)
        client.on_subscribe = lambda *_: subscribed.append(True)
        client.connect("127.0.0.1", self.port)
        client.subscribe("alerts", 1)
        for _ in range(100_000):
            if (subscribed and is_all(found)) or client.loop(0.001):
                break
        client.disconnect()
        return found


class Nats(Program):
    def __init__(self, folder):
        pem = certificate(folder)
        super().__init__(folder, free_port(), "nats-server", "-c", folder / "nats.conf")
        (folder / "nats.conf").write_text(f"""
listen: "127.0.0.1:{self.port}"
jetstream {{ store_dir: "{folder}" }}
tls {{ cert_file: "{pem}", key_file: "{pem}" }}
allow_non_tls: true
authorization {{ user: ann, password: "{PASSWORD}" }}
""")
        self.source = _settings(f"nats://127.0.0.1:{self.port}/events")
        self.route = _settings(f"nats://127.0.0.1:{self.port}/alerts")

    def __enter__(self):
        self.start()
        for name in ("events", "alerts"):
            self.call(lambda streams, name=name: streams.add_stream(name=name, subjects=[name]))
        return self

    crash = Program.kill

    def call(self, work):
        async def connected():
            async with await nats.connect(f"127.0.0.1:{self.port}", user="ann", password=PASSWORD) as client:
                return await work(client.jetstream())

        return asyncio.run(connected())

    def publish(self, payloads):
        async def work(streams):
            await asyncio.gather(*[await streams.publish_async("events", one) for one in payloads])

        self.call(work)

    def alerts(self, is_all):
        async def work(streams):
            found, subscription = [], await streams.subscribe("alerts", ordered_consumer=True)
            while not is_all(found):
                found.append((await subscription.next_msg(30)).data)
            return found

        return self.call(work)


class Kafka:
    """The mock cluster lives in this process. Python's client lacks the calls that take its broker down."""

    partitions = 3

    def __init__(self, folder):
        [path] = {one.path for one in psutil.Process().memory_maps() if "librdkafka" in Path(one.path).name}
        self._library = library = ctypes.CDLL(path)
        library.rd_kafka_new.restype = library.rd_kafka_mock_cluster_new.restype = ctypes.c_void_p
        library.rd_kafka_mock_cluster_bootstraps.restype = ctypes.c_char_p
        self._handle = ctypes.c_void_p(library.rd_kafka_new(0, None, None, 0))
        self._cluster = ctypes.c_void_p(library.rd_kafka_mock_cluster_new(self._handle, 1))
        self.address = library.rd_kafka_mock_cluster_bootstraps(self._cluster).decode()
        library.rd_kafka_mock_topic_create(self._cluster, b"events", self.partitions, 1)
        library.rd_kafka_mock_topic_create(self._cluster, b"alerts", 1, 1)
        # The mock answers an empty fetch only after this wait, even if a message comes meanwhile.
        self.source = f'url = "kafka://{self.address}/events"\nclient = {{ "fetch.wait.max.ms" = 20 }}\n'
        self.route = f'url = "kafka://{self.address}/alerts"\n'

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._library.rd_kafka_mock_cluster_destroy(self._cluster)
        self._library.rd_kafka_destroy(self._handle)

    def crash(self):
        self._library.rd_kafka_mock_broker_set_down(self._cluster, 1)

    def start(self):
        self._library.rd_kafka_mock_broker_set_up(self._cluster, 1)

    def publish(self, payloads, partition_of=lambda number: number % 3, timestamp_of=lambda number: 0):
        producer = confluent_kafka.Producer({"bootstrap.servers": self.address, "compression.type": "lz4"})
        producer.list_topics("events")
        for number, one in enumerate(payloads):
            producer.produce("events", one, partition=partition_of(number), timestamp=timestamp_of(number))
        assert producer.flush(30) == 0

    def consumer(self, group="test"):
        return confluent_kafka.Consumer({"bootstrap.servers": self.address, "group.id": group})

    def alerts(self, is_all):
        found, consumer = [], self.consumer()
        consumer.assign([confluent_kafka.TopicPartition("alerts", 0, 0)])
        while not is_all(found):
            found.append(consumer.poll(30).value())
        consumer.close()
        return found
