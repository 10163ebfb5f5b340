"""Whom outgoing TLS connections trust. Cameras, ONVIF, webhooks and MQTT all ask here."""

import ssl
from pathlib import Path

from streamwatch.errors import InputError


def client_context(trust: Path | None) -> ssl.SSLContext:
    """Trusts the certificates in the PEM file `trust` alone, or without one the system's authorities."""
    try:
        context = ssl.create_default_context(cafile=trust)
    except ssl.SSLError:
        raise InputError(f"{trust}: holds no PEM certificate") from None
    except OSError as error:
        raise InputError(f"{trust}: {error.strerror}") from None
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    return context
