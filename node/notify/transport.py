"""Messages to people: a signed webhook, or an e-mail."""

import hmac
import json
import smtplib
import ssl
from email.message import EmailMessage
from email.utils import formatdate

import requests

from node.config.settings import Config, Notify, Smtp
from node.support.errors import PeerError, PeerUnavailable
from node.support.http import private_session

SIGNATURE_HEADER = "X-Priorcheck-Signature"
TIMEOUT = 10


def send_message(config: Config, name: str, message: str) -> None:
    target = config.notify[name]
    if target.webhook:
        _post(name, target, message.encode())
    else:
        assert config.smtp is not None
        _mail(config.smtp, target.email, message)


def _post(name: str, target: Notify, body: bytes) -> None:
    """Errors leave the address out, since it often holds a token."""
    assert target.webhook is not None
    assert target.secret is not None
    signature = hmac.new(target.secret.get_secret_value().encode(), body, "sha256").hexdigest()
    headers = {"Content-Type": "application/json", SIGNATURE_HEADER: f"sha256={signature}"}
    try:
        with private_session() as session:
            status = session.post(target.webhook, body, headers=headers, timeout=TIMEOUT, stream=True).status_code
    except requests.TooManyRedirects:
        raise PeerError(
            f"the webhook of {name} answered with a redirect.\nSet `webhook` to the final address."
        ) from None
    except requests.RequestException as error:
        raise PeerUnavailable(
            f"the webhook of {name} cannot be reached ({type(error).__name__}).\nCheck `webhook`."
        ) from None
    if not 200 <= status < 300:
        raise PeerError(f"the webhook of {name} answered with HTTP status {status}.")


def _mail(smtp: Smtp, addresses: list[str], message: str) -> None:
    fields = {name: " ".join(str(value).split()) for name, value in json.loads(message).items() if value}
    mail = EmailMessage()
    mail["From"], mail["To"], mail["Date"] = smtp.sender, ", ".join(addresses), formatdate(localtime=True)
    mail["Message-ID"] = f"<{fields.pop('id')}@priorcheck.invalid>"
    # A station's name is the sender's text, so it stays out of the headers.
    mail["Subject"] = f"priorcheck {fields.pop('event')} {fields.get('number', '')}".strip()
    words = fields.pop("message")
    lines = (f"{name.replace('_', ' ').capitalize()}: {value}\n" for name, value in fields.items())
    mail.set_content(f"{words}\n\n{''.join(lines)}")
    who = f"the mail server at {smtp.host}:{smtp.port}"
    try:
        with smtplib.SMTP(smtp.host, smtp.port, local_hostname="localhost", timeout=TIMEOUT) as server:
            if smtp.starttls:
                server.starttls(context=ssl.create_default_context())
            if smtp.user:
                server.login(smtp.user, smtp.password.get_secret_value() if smtp.password else "")
            server.send_message(mail)
    except (smtplib.SMTPRecipientsRefused, smtplib.SMTPDataError) as error:
        raise PeerError(
            f"{who} refused the message ({type(error).__name__}).\nCheck the addresses in `email`."
        ) from None
    except OSError as error:
        raise PeerUnavailable(
            f"{who} cannot be used ({type(error).__name__}).\nCheck the settings under [smtp]."
        ) from None
