"""Why a delivery failed, and whether trying again can help. No text here holds an address, which may hold a token."""

import os
import smtplib
import ssl

DEADLINE_SECONDS = 10.0
"""For the whole of one delivery."""
PASSING_STATUSES = (408, 409, 423, 425, 429)


class SinkError(Exception):
    """A failure that may pass."""


class Refusal(SinkError):
    """The receiver would answer the same to this message every time."""


def status_error(status: int) -> SinkError:
    return (SinkError if status >= 500 or status in PASSING_STATUSES else Refusal)(f"it answered with status {status}")


def too_slow() -> SinkError:
    return SinkError(f"it gave no whole answer within {DEADLINE_SECONDS:g} s")


def explained(error: BaseException) -> SinkError:
    """By its root cause. A library's own words might quote the address, or what the other side sent."""
    if isinstance(error, ssl.SSLCertVerificationError):
        return SinkError(f"its certificate is not trusted ({error.verify_message}); `trust` names one that is")
    if isinstance(error, ssl.SSLError):
        return SinkError("the TLS handshake failed")
    if isinstance(error, smtplib.SMTPRecipientsRefused):
        return _mail_error(min(code for code, _ in error.recipients.values()))
    if isinstance(error, smtplib.SMTPResponseException):
        return _mail_error(error.smtp_code)
    if isinstance(error, OSError) and isinstance(error.errno, int):
        return SinkError(os.strerror(error.errno) if error.errno > 0 else error.strerror)
    inner = error.exceptions[0] if isinstance(error, ExceptionGroup) else error.__cause__ or error.__context__
    return explained(inner) if inner else SinkError("it gave no valid answer")


def _mail_error(code: int) -> SinkError:
    return (Refusal if code >= 500 else SinkError)(f"the mail server answered with code {code}")
