"""What the gateway's tests run inside a sandbox, and how they read its verdicts."""

import json

CURL = "curl -sS --max-time 100"
DIRECT = f"{CURL} --noproxy '*'"
STATUS = f"{CURL} -o /dev/null -w '%{{http_code}} '"

# Python that defines proxy(), and drain(socket), which reads until the end or a reset.
PRELUDE = """
import contextlib, json, os, socket, ssl, urllib.parse
def proxy():
    url = urllib.parse.urlsplit(os.environ["http_proxy"])
    return socket.create_connection((url.hostname, url.port))
def drain(stream):
    heard = b""
    with contextlib.suppress(ConnectionError):
        while chunk := stream.recv(65536):
            heard += chunk
    return heard
"""


def converse(runner, messages, server=None, **options):
    """Sends each text on a connection of its own, to `server` or else to the proxy.

    Returns the call and what came back for each.
    """
    connect = f"socket.create_connection({server!r})" if server else "proxy()"
    source = f"""{PRELUDE}
for message in {messages!r}:
    with {connect} as stream:
        with contextlib.suppress(OSError):
            stream.sendall(message.encode("latin-1"))
            stream.shutdown(socket.SHUT_WR)
        print(json.dumps(drain(stream).decode("latin-1")))
"""
    done = runner.python(source, **options)
    return done, [json.loads(line) for line in done.text.splitlines()]


def request(target, *headers, method="GET", body=""):
    return "\r\n".join([f"{method} {target} HTTP/1.1", *headers, "", body])


def statuses(answer):
    return [int(part[:3]) for part in answer.split("HTTP/1.1 ")[1:] if part[:3].isdigit()]


def verdicts(done):
    """{"HOST:PORT VERDICT [REASON]": count}"""
    return {
        f"{each['host']}:{each['port']} {each['verdict']} {each.get('reason', '')}".strip(): (
            each["count"]
        )
        for each in done.result["egress"]
    }
