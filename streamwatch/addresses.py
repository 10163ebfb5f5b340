"""Network addresses as the settings give them."""

import socket
from ipaddress import ip_address


def host_and_port(address: str) -> tuple[str, int]:
    host, _, port = address.rpartition(":")
    if not host or not port.isdecimal() or not 0 < int(port) < 65536:
        raise ValueError(f'"{address}" is not HOST:PORT')
    return host.strip("[]"), int(port)


def is_local(endpoint: str) -> bool:
    """Whether only this machine can reach a ZeroMQ endpoint."""
    if not endpoint.startswith("tcp://"):
        return True
    return is_loopback(host_and_port(endpoint.removeprefix("tcp://"))[0])


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def listen_on(address: str) -> socket.socket:
    host, port = host_and_port(address)
    listening = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Or each answer's body waits 40 ms.
    return listening
