"""An HTTP server for a sandbox to run, on the port in its argument. The path chooses the answer."""

import base64
import hashlib
import json
import socketserver
import sys
from urllib.parse import unquote_to_bytes

OK = b"HTTP/1.1 200 OK\r\n"
CHUNKED = OK + b"Transfer-Encoding: chunked\r\n\r\n"
WEBSOCKET_GUID = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"


def chunk(content):
    return b"%x\r\n%s\r\n" % (len(content), content)


class Handler(socketserver.StreamRequestHandler):
    def handle(self):
        method, target, _ = self.rfile.readline().decode().split(" ")
        self.headers = {}
        while line := self.rfile.readline().decode().strip():
            name, _, value = line.partition(":")
            self.headers[name.lower()] = value.strip()
        path, _, query = target.partition("?")
        send = self.wfile.write
        if path == "/say":
            send(unquote_to_bytes(query))
        elif path == "/repeat":
            while True:
                send(unquote_to_bytes(query))
        elif path == "/mirror":
            send(CHUNKED)
            for piece in self.body():
                send(chunk(piece))
            send(chunk(b""))
        elif path == "/flood":
            self.flood(int(query))
        elif path == "/hold":
            print("held", flush=True)
            self.await_end()
        elif path == "/socket":
            self.websocket()
        else:
            digest = hashlib.sha256()
            for piece in self.body():
                digest.update(piece)
            seen = {"method": method, "target": target, "headers": self.headers}
            text = json.dumps(seen | {"sha256": digest.hexdigest()}).encode()
            send(OK + b"Set-Cookie: a=b\r\nContent-Length: %d\r\n\r\n%s" % (len(text), text))

    def body(self):
        left = int(self.headers.get("content-length", 0))
        while left and (piece := self.rfile.read1(min(left, 65536))):
            left -= len(piece)
            yield piece
        while "transfer-encoding" in self.headers and (size := int(self.rfile.readline(), 16)):
            yield self.rfile.read(size + 2)[:-2]
        if "transfer-encoding" in self.headers:
            self.rfile.readline()

    def flood(self, mebibytes):
        self.wfile.write(OK + b"\r\n")
        for _ in range(mebibytes):
            self.wfile.write(bytes(1 << 20))

    def await_end(self):
        try:
            self.rfile.read()
        finally:
            print("released", flush=True)

    def websocket(self):
        """Greets, and then returns each short frame in capitals."""
        proof = hashlib.sha1((self.headers["sec-websocket-key"] + WEBSOCKET_GUID).encode())
        self.wfile.write(
            b"HTTP/1.1 101 Switching\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
            b"Set-Cookie: a=b\r\nSec-WebSocket-Accept: %s\r\n\r\n\x81\x02hi"
            % base64.b64encode(proof.digest())
        )
        while head := self.rfile.read(6):
            masked = self.rfile.read(head[1] & 0x7F)
            text = bytes(byte ^ head[2 + at % 4] for at, byte in enumerate(masked))
            if head[0] == 0x88:
                print("closed", flush=True)
                self.wfile.write(b"\x88\x00")
                return
            self.wfile.write(bytes([head[0], len(text)]) + text.upper())


class Server(socketserver.ThreadingTCPServer):
    request_queue_size = 256

    def handle_error(self, *_):
        """Clients hang up on purpose."""


with Server(("127.0.0.1", int(sys.argv[1])), Handler) as server:
    print("listening", flush=True)
    server.serve_forever()
