"""ssh's ProxyCommand inside the sandbox, since ssh reads no proxy variable. It imports no corral.

Usage: tunnel.py PROXY_ADDRESS PROXY_PORT HOST PORT
"""

import os
import socket
import sys
import threading


def _send_input(proxy: socket.socket) -> None:
    while data := os.read(0, 1 << 16):
        proxy.sendall(data)
    proxy.shutdown(socket.SHUT_WR)


def main(proxy_address: str, proxy_port: str, host: str, port: str) -> None:
    proxy = socket.create_connection((proxy_address, int(proxy_port)))
    proxy.sendall(f"CONNECT {f'[{host}]' if ':' in host else host}:{port} HTTP/1.1\r\n\r\n".encode())
    replies = proxy.makefile("rb")
    _, status, why = replies.readline().decode().rstrip().split(" ", 2)
    if status != "200":
        sys.exit(why)
    while replies.readline().strip():
        pass
    threading.Thread(target=_send_input, args=(proxy,), daemon=True).start()
    while data := replies.read1():
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    main(*sys.argv[1:])
