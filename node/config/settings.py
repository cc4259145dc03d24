"""What can be configured. docs/configuration.md is generated from these descriptions."""

import re
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    IPvAnyNetwork,
    SecretStr,
    StringConstraints,
    ValidationInfo,
    model_validator,
)

PACS = "pacs"


def _beside_the_file(path: Path, info: ValidationInfo) -> Path:
    folder: Path = (info.context or {}).get("folder", Path())
    return (folder / path.expanduser()).absolute()


def _ae_title(title: str) -> str:
    if not (0 < len(title) <= 16 and title.isascii() and title.isprintable() and "\\" not in title):
        raise ValueError("an AE title has 1 to 16 ASCII characters and no backslash")
    return title


def _url(url: str) -> str:
    if not url.startswith(("http://", "https://")):
        raise ValueError("it should start with https:// or http://")
    return url


def _origin(url: str) -> str:
    if not re.fullmatch(r"https://([a-z0-9._-]+|\[[0-9a-f:]+\])(:[0-9]{1,5})?/?", url.lower()):
        raise ValueError("it should be https:// and a name, with or without a port, and no path")
    return url.lower().removesuffix("/").removesuffix(":443")


def _host(host: str) -> str:
    if "/" in host or " " in host or host.count(":") == 1:
        raise ValueError("it should be a name or an address alone; the port has a setting of its own")
    return host


File = Annotated[Path, AfterValidator(_beside_the_file)]
AeTitle = Annotated[str, AfterValidator(_ae_title)]
Url = Annotated[str, AfterValidator(_url)]
Origin = Annotated[str, AfterValidator(_origin)]
Host = Annotated[str, StringConstraints(min_length=1), AfterValidator(_host)]
Port = Annotated[int, Field(ge=1, le=65535)]


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        str_strip_whitespace=True,
        coerce_numbers_to_str=True,
        validate_default=True,
        defer_build=True,
    )


class Listen(Section):
    """Where the node takes images in."""

    host: Host = Field("127.0.0.1", description="The address to listen on. `0.0.0.0` is every address.")
    port: Port = Field(11112, description="The port to listen on.")
    ae_title: AeTitle = Field("PRIORCHECK", description="The node's AE title, for calls in and out.")
    tls: bool = Field(False, description="Take only TLS connections with a trusted client certificate.")


class Peer(Section):
    """A PACS or other DICOM peer. It may call in if it has `host` and `ae_title`."""

    host: Host | None = Field(None, description="Its name or address.")
    port: Port | None = Field(None, description="Its DICOM port. Leave it out for a peer that only sends.")
    ae_title: AeTitle | None = Field(None, description="Its AE title.")
    addresses: list[IPvAnyNetwork] = Field([], description="Further addresses or networks that it calls from.")
    tls: bool = Field(False, description="Call it over TLS.")
    url: Url | None = Field(None, description="Its DICOMweb root, which is then used for priors and results.")
    token_file: File | None = Field(None, description="A file with the bearer token for `url`, read at each use.")
    retrieve: Literal["auto", "get", "move", "none"] = Field(
        "auto", description="How priors are fetched. `auto` tries C-GET, then C-MOVE. With `none` it is never queried."
    )
    commitment: bool = Field(False, description="Count a result as sent only once the peer commits to storing it.")
    issuer: str = Field("", description="The issuer of patient IDs on its images that name none.")
    timeout: float = Field(30, gt=0, description="Seconds to wait for each answer.")

    @property
    def reachable(self) -> bool:
        return bool(self.url or self.port)

    @property
    def has_priors(self) -> bool:
        return self.reachable and self.retrieve != "none"

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if (not self.url or self.port) and not (self.host and self.ae_title):
            raise ValueError("it needs `host` and `ae_title`, or else `url`")
        if self.commitment and (self.url or not self.port):
            raise ValueError("`commitment` needs a DICOM `port`, and no `url`")
        return self


class Tls(Section):
    """The node's certificate, for DICOM TLS in and out."""

    certificate: File = Field(description="The node's certificate, in PEM form.")
    key: File = Field(description="Its private key, without a passphrase.")
    trusted: File = Field(description="The certificates, or authorities, of the peers.")


class Rule(Section):
    """What to do with some films. The first rule that fits decides."""

    caller: str = Field("*", description="A pattern for the calling AE title, with `*` and `?`.")
    tags: dict[str, str] = Field({}, description="A pattern for each of these DICOM keywords. Case does not matter.")
    analyse: bool = Field(True, description="Whether to analyse them.")
    send_to: list[str] | None = Field(None, description="The peers that get their results; `[]` for none.")

    def fits(self, caller: str, tags: dict[str, str]) -> bool:
        pairs = [(caller, self.caller), *((tags.get(keyword, ""), wanted) for keyword, wanted in self.tags.items())]
        return all(fnmatchcase(found.upper(), wanted.upper()) for found, wanted in pairs)


class Notify(Section):
    """Someone to tell of alerts, by webhook or by e-mail."""

    webhook: Url | None = Field(None, description="The address to post to.")
    secret: SecretStr | None = Field(None, description="The secret that signs each post; at least 16 characters.")
    email: list[str] = Field([], description="The addresses to write to.")
    stations: list[str] = Field(["*"], description="Patterns for the station names whose alerts it gets.")
    role: Literal["administrator", "radiographer", "radiologist"] = Field(
        "administrator",
        description="A radiographer is told what to do in the room, a radiologist of reading alerts, "
        "and an administrator of every alert and of bursts.",
    )
    patient_details: bool = Field(False, description="Add the patient ID, accession number and study UID.")

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if bool(self.webhook) == bool(self.email):
            raise ValueError("it needs either `webhook` or `email`")
        if self.webhook and len(self.secret.get_secret_value() if self.secret else "") < 16:
            raise ValueError("a webhook needs a `secret` of at least 16 characters")
        return self


class Smtp(Section):
    """The mail server."""

    host: Host = Field(description="Its name or address.")
    port: Port = Field(587, description="Its port.")
    sender: str = Field(description="The address that mail comes from.")
    starttls: bool = Field(True, description="Insist on TLS.")
    user: str | None = Field(None, description="The user name, if it asks for one.")
    password: SecretStr | None = Field(None, description="The password.")


class Burst(Section):
    """So many alerts from one station point at the station, and its messages are paused."""

    alerts: int = Field(5, ge=1, description="How many alerts a station may send before it is paused.")
    minutes: float = Field(60, gt=0, description="Within how long.")


class Web(Section):
    """The review pages, health and metrics. Off unless this section is there."""

    host: Host = Field("127.0.0.1", description="The address to listen on.")
    port: Port = Field(8112, description="The port for plain HTTP. It gives the pages only to this machine.")
    pages: bool = Field(True, description="Whether to serve the review pages.")
    url: Origin | None = Field(None, description="The `https://` address at which other machines reach the pages.")
    certificate: File | None = Field(None, description="The certificate for `url`, in PEM form, unless a proxy has it.")
    key: File | None = Field(None, description="Its private key, without a passphrase.")
    tls_port: Port = Field(8113, description="The port for HTTPS, if there is a `certificate`.")
    proxies: list[IPvAnyNetwork] = Field([], description="Addresses or networks that count as this machine on `port`.")
    idle_minutes: float = Field(30, gt=0, description="How long a reviewer stays logged in without opening a page.")

    @property
    def address(self) -> str | None:
        """Where the pages are, if they can be reached."""
        own = dict.fromkeys(("0.0.0.0", "127.0.0.1"), "127.0.0.1") | dict.fromkeys(("::", "::1"), "[::1]")
        own["localhost"] = "localhost"
        local = f"http://{own[self.host]}:{self.port}" if self.host in own else None
        return (self.url or local) if self.pages else None

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if (self.certificate or self.key) and not (self.certificate and self.key and self.url):
            raise ValueError("HTTPS needs all of `certificate`, `key` and `url`")
        if self.certificate and self.port == self.tls_port:
            raise ValueError("`port` and `tls_port` must differ")
        return self


class Hl7(Section):
    """Where the node takes reports in, as HL7 v2 ORU messages over MLLP. Off unless this section is there."""

    host: Host = Field("127.0.0.1", description="The address to listen on.")
    port: Port = Field(2575, description="The port to listen on.")
    addresses: list[IPvAnyNetwork] = Field(
        [], description="The addresses or networks that may call, beside the peers'."
    )
    tls: bool | None = Field(
        None, description="Take only TLS with a trusted client certificate. By default as `[listen]`."
    )


class Reports(Section):
    """The reading check."""

    false_alerts_per_thousand: float = Field(
        10, ge=1, le=100, description="The budget of false reading alerts, per thousand reports."
    )
    vocabulary: File | None = Field(None, description="A file of the site's own words, added to the shipped ones.")


class Cluster(Section):
    """A Dask cluster that runs the networks. Off unless this section is there."""

    scheduler: str = Field(description="Its scheduler's address, such as `tls://scheduler:8786`.")
    key: File | None = Field(None, description="The file that `priorcheck cluster key` wrote.")
    timeout: float = Field(60, gt=0, description="Seconds to wait for a worker, before the node analyses by itself.")


class Retention(Section):
    """How many days things are kept."""

    films: float = Field(3650, gt=0, description="Small copies, vectors, results and alerts.")
    failed: float = Field(30, gt=0, description="Files that could not be read, for `retry`.")
    skipped: float = Field(30, gt=0, description="The note that an object was skipped.")
    reports: float = Field(30, gt=0, description="Reports that match no film. The others go with their film.")
    trail: float = Field(3650, gt=0, description="The audit trail.")


class Limits(Section):
    """Past these, input is refused."""

    object_mb: float = Field(4096, gt=0, description="The largest object that is taken in, in megabytes.")
    free_disk_mb: float = Field(1024, ge=0, description="With less free space, senders are told to keep their images.")
    associations: int = Field(64, ge=1, le=200, description="How many may be open at once.")
    idle_seconds: float = Field(120, gt=0, description="How long an association may say nothing.")
    decode_seconds: float = Field(60, gt=0, description="How long one file may take to decode.")


class Config(Section):
    """Settings outside any section."""

    data_dir: File = Field(Path("priorcheck-data"), description="The folder of the encrypted store.")
    key_file: File | None = Field(None, description="The store's key. By default `data_dir` with `.key` added.")
    device: Literal["auto", "cuda", "cpu"] = Field("auto", description="What runs the networks.")
    quiet_seconds: float = Field(2, ge=0, description="How long a study must be quiet before its result is sent.")
    false_alerts_per_thousand: float = Field(
        2, ge=0.1, le=50, description="The budget of false wrong-patient alerts, per thousand films that have a prior."
    )
    silent: bool = Field(False, description="Check and record, but send no result and no message.")
    max_age_days: float | None = Field(None, gt=0, description="Check older films, but send nothing for them.")
    sr_class: Literal["comprehensive-3d", "comprehensive"] = Field(
        "comprehensive-3d", description="The SOP class of results, for a PACS that does not take the 3D one."
    )
    picture: Literal["notable", "always", "never"] = Field(
        "notable", description="When a picture goes with the report. `notable` is with an alert or a finding."
    )
    presentation_state: bool = Field(True, description="Whether boxes are also sent as a presentation state.")
    same_issuers: list[list[str]] = Field([], description="Groups of issuer names that mean one issuer.")
    link: Url | None = Field(
        None,
        description="The link in an alert's message, if not its review page. It may hold `{number}` and `{study}`.",
    )
    log_format: Literal["auto", "text", "json"] = Field("auto", description="`auto` is text on a terminal, else JSON.")
    listen: Listen = Listen()
    pacs: Peer
    peers: dict[str, Peer] = {}
    tls: Tls | None = None
    rules: list[Rule] = []
    notify: dict[str, Notify] = {}
    smtp: Smtp | None = None
    burst: Burst = Burst()
    web: Web | None = None
    hl7: Hl7 | None = None
    reports: Reports = Reports()
    cluster: Cluster | None = None
    retention: Retention = Retention()
    limits: Limits = Limits()

    @property
    def key_path(self) -> Path:
        return self.key_file or self.data_dir.resolve().with_name(f"{self.data_dir.resolve().name}.key")

    @property
    def alert_link(self) -> str | None:
        pages = self.web and self.web.address
        return self.link or (f"{pages}/alerts/{{number}}" if pages else None)

    @property
    def all_peers(self) -> dict[str, Peer]:
        return {PACS: self.pacs, **self.peers}

    def listening_as(self, ae_title: str | None, port: int | None) -> Self:
        given = {name: value for name, value in (("ae_title", ae_title), ("port", port)) if value}
        return self.model_copy(update={"listen": Listen(**self.listen.model_dump() | given)})

    def home_of(self, source: str) -> str:
        """The PACS that a sender's images belong to: the sender itself if it can be called, else the main one."""
        return source if source in self.peers and self.peers[source].reachable else PACS

    def issuer_of(self, written: str, source: str) -> str:
        """One name for each issuer."""
        home = self.home_of(source)
        own = self.all_peers.get(source, self.pacs).issuer or self.all_peers[home].issuer
        # A second PACS may number its patients by itself, unless the configuration says otherwise.
        issuer = written or own or ("" if home == PACS else f"[peers.{home}]")
        return next((group[0] for group in self.same_issuers if issuer in group), issuer)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        reachable = [name for name, peer in self.all_peers.items() if peer.reachable]
        unknown = [name for rule in self.rules for name in rule.send_to or () if name not in reachable]
        clashes = sorted({PACS, *self.peers} & set(self.notify) | {PACS} & set(self.peers))
        wants_tls = self.listen.tls or (self.hl7 and self.hl7.tls) or any(peer.tls for peer in self.all_peers.values())
        faults = {
            "[pacs] needs a `port`, or a `url`": not self.pacs.reachable,
            "`key_file` must lie outside `data_dir`": self.key_path.resolve().is_relative_to(self.data_dir.resolve()),
            f"a rule sends to {unknown}, but only these peers can be called: {', '.join(reachable)}": unknown,
            f"the name {clashes} is used twice among [pacs], [peers] and [notify]": clashes,
            "`tls = true` needs a [tls] section with the node's certificate": wants_tls and not self.tls,
            "`email` needs an [smtp] section": not self.smtp and any(each.email for each in self.notify.values()),
        }
        if fault := next((message for message, found in faults.items() if found), None):
            raise ValueError(fault)
        return self
