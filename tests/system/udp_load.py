# SPDX-License-Identifier: BSD-3-Clause
"""A slow UDP server and a client that overloads it, each run as a program for a bounded time.

    udp_load.py serve PORT SERVICE_S SECONDS      prints "ready", then a line for each request
    udp_load.py send IP PORT PER_SECOND SECONDS   sends at random times
"""

import random
import socket
import struct
import sys
import time

STAMP = struct.Struct("d")


def serve(port, service_s, seconds):
    """Each line has the time at which a request was read, and how long ago it was sent."""
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as sock:
        sock.bind(("", int(port)))
        sock.settimeout(float(seconds))
        print("ready", flush=True)
        end = time.monotonic() + float(seconds)
        while time.monotonic() < end:
            (sent,) = STAMP.unpack(sock.recv(STAMP.size))
            now = time.monotonic()
            print(now, now - sent, flush=True)
            time.sleep(float(service_s))


def send(ip, port, per_second, seconds):
    gaps = random.Random(1)
    due = time.monotonic()
    end = due + float(seconds)
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as sock:
        while (due := due + gaps.expovariate(float(per_second))) < end:
            if (early := due - time.monotonic()) > 0:
                time.sleep(early)
            sock.sendto(STAMP.pack(time.monotonic()), (ip, int(port)))


if __name__ == "__main__":
    {"serve": serve, "send": send}[sys.argv[1]](*sys.argv[2:])
