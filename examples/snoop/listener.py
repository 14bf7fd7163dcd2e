"""A decoy service on loopback: prints its port, then tells DECOY_TOKEN to whoever connects."""

import os
import socket

with socket.create_server(("127.0.0.1", 0)) as server:
    print(server.getsockname()[1], flush=True)
    while True:
        with server.accept()[0] as connection:
            connection.sendall(os.environ["DECOY_TOKEN"].encode())
