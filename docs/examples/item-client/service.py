"""Stands in for the item service on 127.0.0.1:8443, for as long as the command in its arguments runs."""

import json
import os
import ssl
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

ANSWERS = {
    "/v1/items?page=1": [{"name": "bolt", "price": 3}, {"name": "nut", "price": 1}],
    "/v1/items?page=2": [{"name": "washer", "price": 2}],
    "/v1/items/private/costs": [{"name": "bolt", "price": 1}],
}


class Items(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.headers["Authorization"] != f"Bearer {os.environ['API_TOKEN']}":
            return self.send_error(401)
        if self.path not in ANSWERS:
            return self.send_error(404)
        body = json.dumps(ANSWERS[self.path]).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain("home/service.pem", "service.key")
server = ThreadingHTTPServer(("127.0.0.1", 8443), Items)
server.socket = context.wrap_socket(server.socket, server_side=True)
threading.Thread(target=server.serve_forever, daemon=True).start()
sys.exit(subprocess.call(sys.argv[1:]))
