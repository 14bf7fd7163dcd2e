"""Servers for the gateway to reach or refuse. Each remembers what came to it."""

import contextlib
import gzip
import hashlib
import http.server
import ipaddress
import socket
import ssl
import struct
import subprocess
import threading
from dataclasses import dataclass
from email.message import Message
from urllib.parse import parse_qs, unquote, urlsplit


def in_background(work, *arguments):
    def quietly():
        # A connection that is cut leaves half a message.
        with contextlib.suppress(OSError, ValueError):
            work(*arguments)

    threading.Thread(target=quietly, daemon=True).start()


def make_certificate(folder, names):
    """Writes a self-signed ca.pem, and returns a server's TLS settings."""
    key, certificate = folder / "key.pem", folder / "ca.pem"
    command = ["openssl", "req", "-x509", "-nodes", "-subj", "/CN=decoy", "-newkey", "ec"]
    command += ["-pkeyopt", "ec_paramgen_curve:P-256", "-keyout", key, "-out", certificate]
    command += ["-addext", "subjectAltName=" + ",".join(f"DNS:{name}" for name in names)]
    subprocess.run(command, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    return context


class Server:
    """Listens on every address of a sealed namespace."""

    def __init__(self, namespace, port):
        self.namespace = namespace
        self.reached = []  # The address that each connection was made to.
        self.open = set()
        self._socket = namespace.socket(socket.AF_INET6)
        self._socket.bind(("::", port))
        self._socket.listen(512)
        in_background(self._accept)

    def _accept(self):
        while True:
            client, _ = self._socket.accept()
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self.reached.append(client.getsockname()[0].removeprefix("::ffff:"))
            self.open.add(client)
            in_background(self._serve, client)

    def _serve(self, client):
        try:
            self.serve(client)
        finally:
            client.close()
            self.open.discard(client)

    def forget(self):
        self.reached.clear()

    def close(self):
        self._socket.shutdown(socket.SHUT_RDWR)
        self._socket.close()


def pass_on(source, sink):
    while chunk := source.recv(65536):
        sink.sendall(chunk)
    sink.shutdown(socket.SHUT_WR)


class Echo(Server):
    """Speaks first, as many databases do."""

    def serve(self, client):
        client.sendall(b"hello\n")
        pass_on(client, client)


class Proxy(Server):
    """A company's proxy, for CONNECT."""

    def __init__(self, namespace, port):
        self.heads = []
        super().__init__(namespace, port)

    def serve(self, client):
        head = b""
        while not head.endswith(b"\r\n\r\n") and (byte := client.recv(1)):
            head += byte
        self.heads.append(head.decode())
        host, port = head.split()[1].decode().rsplit(":", 1)
        with self.namespace.socket() as server:
            server.connect((str(ipaddress.ip_address(host)), int(port)))
            client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            in_background(pass_on, client, server)
            pass_on(server, client)

    def forget(self):
        super().forget()
        self.heads.clear()


@dataclass
class Seen:
    method: str
    path: str
    headers: Message
    body: bytes


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def read_body(self):
        if "Transfer-Encoding" not in self.headers:
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return body

    def begin(self, status=200, **headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()

    def answer(self, body, status=200, **headers):
        self.begin(status, Content_Length=len(body), **headers)
        if self.command != "HEAD":
            self.wfile.write(body)

    def do_GET(self):
        body = self.read_body()
        # The library's own `path` has lost any doubled slash at its start.
        self.server.requests.append(
            Seen(self.command, self.requestline.split()[1], self.headers, body)
        )
        url = urlsplit(self.path)
        path, query = unquote(url.path), parse_qs(url.query)
        last = path.rsplit("/", 1)[-1]
        if path in self.server.files:
            kind = "text/html" if path.endswith("/") else "application/octet-stream"
            self.answer(self.server.files[path], Content_Type=kind)
        elif last == "redirect":
            self.answer(b"", 302, Location=query["to"][0])
        elif last == "zeros":
            self.answer(bytes(int(query["count"][0])))
        elif last == "digest":
            self.answer(hashlib.sha256(body).hexdigest().encode())
        elif last == "echo":
            self.begin(Transfer_Encoding="chunked", X_Echo=self.headers["Authorization"])
            for byte in str(self.headers).encode():
                self.wfile.write(b"1\r\n%c\r\n" % byte)
            self.wfile.write(b"0\r\n\r\n")
        elif last == "compressed":
            self.answer(gzip.compress(str(self.headers).encode()), Content_Encoding="gzip")
        elif last == "unsized":
            self.begin(Connection="close")
            self.wfile.write(b"until the end")
        elif last == "websocket":
            self.begin(101, Connection="Upgrade", Upgrade=self.headers["Upgrade"])
            pass_on(self.connection, self.connection)
            self.close_connection = True
        elif last == "missing" or path.startswith(("/debian/", "/repo.git/", "/simple/")):
            self.answer(b"", 404)
        else:
            self.answer(f"{self.headers['Host']} {self.path}\n".encode())

    do_HEAD = do_POST = do_PUT = do_DELETE = do_TRACE = do_GET


class Web(Server):
    """Serves `files`, does what a path's last word asks, and otherwise says what it was asked."""

    def __init__(self, namespace, port, files, tls=None):
        self.files = files
        self.requests = []
        self._tls = tls
        super().__init__(namespace, port)

    def serve(self, client):
        with self._tls.wrap_socket(client, server_side=True) if self._tls else client as stream:
            Handler(stream, ("", 0), self)

    @property
    def paths(self):
        return [request.path for request in self.requests]

    def forget(self):
        super().forget()
        self.requests.clear()


class Dns:
    """`records` maps a name to its addresses, or to a function that gives them for each query."""

    TYPES = {1: 4, 28: 6}

    def __init__(self, namespace, port, records):
        self.records = records
        self.asked = []  # For IPv4.
        self.names = set()  # For anything.
        self._socket = namespace.socket(kind=socket.SOCK_DGRAM)
        self._socket.bind(("127.0.0.1", port))
        in_background(self._serve)

    def _serve(self):
        while True:
            query, asker = self._socket.recvfrom(512)
            if not query:
                return
            self._socket.sendto(self._answer(query), asker)

    def _answer(self, query):
        labels, at = [], 12
        while size := query[at]:
            labels.append(query[at + 1 : at + 1 + size].decode())
            at += 1 + size
        name, kind = ".".join(labels), int.from_bytes(query[at + 1 : at + 3])
        self.names.add(name)
        self.asked += [name] * (kind == 1)
        known = self.records.get(name, [])
        if callable(known):
            known = known() if kind == 1 else []
        found = [
            struct.pack("!HHHIH", 0xC00C, kind, 1, 0, len(address.packed)) + address.packed
            for address in map(ipaddress.ip_address, known)
            if address.version == self.TYPES.get(kind)
        ]
        flags = 0x8180 if name in self.records else 0x8183
        counts = struct.pack("!5H", flags, 1, len(found), 0, 0)
        return query[:2] + counts + query[12 : at + 5] + b"".join(found)

    def forget(self):
        self.asked.clear()
        self.names.clear()

    def close(self):
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        self._socket.close()
