# SPDX-License-Identifier: BSD-3-Clause
"""Real NATS servers on loopback, and weirctl's agents."""

import base64
import binascii
import json
import os
import random
import socket
import subprocess

import harness
from harness import WEIRCTL, wait_for


def free_ports(count):
    """Below the range of outgoing connections, so that they stay free while a server is down."""
    ports = []
    for port in random.sample(range(12000, 32000), 1000):
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
        ports.append(port)
        if len(ports) == count:
            return ports
    raise AssertionError("no free port")


class Background:
    """A program that can be stopped and started again. `cleanup` ends it."""

    def __init__(self, cleanup, log, argv):
        self._log, self._argv = log, list(map(str, argv))
        self.process = None
        cleanup.callback(self.close)

    @property
    def log(self):
        return self._log.read_text()

    def start(self):
        with self._log.open("w") as log:
            self.process = subprocess.Popen(self._argv, stdin=subprocess.DEVNULL, stderr=log)
        return self

    def wait_for_log(self, text, count=1):
        def said():
            running = self.process.poll() is None
            assert running or self.log.count(text) >= count, self.log
            return self.log.count(text) >= count

        wait_for(said, repr(text))
        return self

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def close(self):
        self.kill()
        assert not self.process or "Sanitizer" not in self.log, self.log


class Server(Background):
    def __init__(self, cleanup, folder, config="", port=None):
        self.port = port or free_ports(1)[0]
        self.address = f"127.0.0.1:{self.port}"
        self.url = f"nats://{self.address}/job"
        self.store = folder / f"store{self.port}"
        path = folder / f"nats{self.port}.conf"
        path.write_text(f'listen: "{self.address}"\nserver_name: s{self.port}\n'
                        f'jetstream {{ store_dir: "{self.store}" }}\n{config}\n')
        super().__init__(cleanup, path.with_suffix(".log"), ["/usr/sbin/nats-server", "-c", path])

    def start(self):
        return super().start().wait_for_log("Server is ready")

    def request(self, subject, payload=b"", header=b""):
        """Speaks the protocol directly, as a client other than weirctl would."""
        with socket.create_connection(("127.0.0.1", self.port), harness.TIMEOUT_S) as sock:
            head = b"NATS/1.0\r\n%s\r\n" % header
            sock.sendall(b'CONNECT {"verbose":false,"headers":true}\r\nSUB reply 1\r\n'
                         b"HPUB %s reply %d %d\r\n%s\r\n"
                         % (subject.encode(), len(head), len(head + payload), head + payload))
            with sock.makefile("rb") as lines:
                next(line for line in lines if line.startswith(b"MSG "))
                return json.loads(next(lines))

    def put(self, bucket, key, value):
        assert "seq" in self.request(f"$KV.weir_{bucket}_job.{key}", value)

    def put_many(self, bucket, keys, value):
        """Only the last write waits for an answer, and the server takes them in order."""
        with socket.create_connection(("127.0.0.1", self.port), harness.TIMEOUT_S) as sock:
            sock.sendall(b'CONNECT {"verbose":false}\r\nSUB reply 1\r\n' + b"".join(
                b"PUB $KV.weir_%s_job.%s %s %d\r\n%s\r\n"
                % (bucket.encode(), key.encode(), b"reply" * (key is keys[-1]), len(value), value)
                for key in keys))
            with sock.makefile("rb") as lines:
                next(line for line in lines if line.startswith(b"MSG "))
                assert json.loads(next(lines))["seq"] >= len(keys)

    def delete(self, bucket, key):
        assert "seq" in self.request(f"$KV.weir_{bucket}_job.{key}", b"", b"KV-Operation: DEL\r\n")


def cluster(cleanup, folder):
    """Three servers, started."""
    ports = free_ports(6)
    routes = ",".join(f'"nats://127.0.0.1:{port}"' for port in ports[3:])
    return [Server(cleanup, folder, f'cluster {{ name: test, listen: "127.0.0.1:{route}", '
                   f"routes: [{routes}] }}", port).start()
            for port, route in zip(ports, ports[3:])]


class NKey:
    """An Ed25519 key as NATS writes it. Its role is "O"perator, "A"ccount or "U"ser."""

    _PKCS8_HEAD = bytes.fromhex("302e020100300506032b657004220420")

    def __init__(self, folder, role):
        secret, letter = os.urandom(32), ord(role) - ord("A")
        self._path = folder / harness.unique_name(role)
        self._path.write_bytes(self._PKCS8_HEAD + secret)
        public = harness.run("openssl", "pkey", "-inform", "DER", "-in", self._path, "-pubout",
                             "-outform", "DER", text=False).stdout[-32:]
        self.public = self._encode(bytes([letter << 3]) + public)
        self.seed = self._encode((ord("S") - ord("A") << 11 | letter << 6).to_bytes(2, "big")
                                 + secret)

    @staticmethod
    def _encode(data):
        checksum = binascii.crc_hqx(data, 0).to_bytes(2, "little")
        return base64.b32encode(data + checksum).decode().rstrip("=")

    def issue(self, subject, **claims):
        """A JWT for another key."""
        def encode(data):
            return base64.urlsafe_b64encode(data).decode().rstrip("=")

        parts = [{"typ": "JWT", "alg": "ed25519-nkey"},
                 {"iss": self.public, "sub": subject.public, "nats": {"version": 2, **claims}}]
        text = self._path.with_suffix(".jwt")
        text.write_text(".".join(encode(json.dumps(part).encode()) for part in parts))
        signature = harness.run("openssl", "pkeyutl", "-sign", "-rawin", "-keyform", "DER",
                                "-inkey", self._path, "-in", text, text=False).stdout
        return f"{text.read_text()}.{encode(signature)}"


class Agent(Background):
    """`weirctl join` for an instance of its own, or for a running one."""

    def __init__(self, cleanup, folder, url, *options, name=None, program=WEIRCTL):
        self.name = name or harness.unique_name()
        if not name:
            cleanup.callback(harness.forget_instance, self.name)
        super().__init__(cleanup, folder / f"{self.name}.log",
                         [program, "--name", self.name, "--fleet", url, *options, "join"])

    def joined(self):
        return self.wait_for_log("joined ")

    def stop(self):
        self.process.terminate()
        assert self.process.wait(harness.TIMEOUT_S) == 0, self.log
