"""The MLLP service, for known callers. A message is acknowledged only once its reports are synced to disk."""

import asyncio
import contextlib
import ipaddress
import threading
from collections.abc import Callable, Sequence
from typing import Any

import hl7
from hl7.mllp import InvalidBlockError, start_hl7_server

from node.config.peers import calls_from, tls_context
from node.config.settings import Config, Hl7
from node.hl7.messages import parse_message, reports_in, value
from node.reports.report import Report
from node.reports.texts import LARGEST_MESSAGE
from node.support.errors import NodeError, Skipped, Unreadable
from node.support.logs import locate_error
from node.support.sockets import cannot_listen
from storage.errors import StoreError

# What is answered where a message has no header of its own to quote.
NO_HEADER = "MSH|^~\\&|||||||ACK^R01^ACK||P|2.5"
GREETING_SECONDS = 10


class Hl7Listener:
    def __init__(
        self,
        config: Config,
        settings: Hl7,
        take: Callable[[Sequence[Report]], None],
        note_refusal: Callable[[str], None],
    ) -> None:
        self._config, self._settings, self._take, self._note_refusal = config, settings, take, note_refusal
        self._largest = int(min(LARGEST_MESSAGE, config.limits.object_mb * 10**6))
        self._open, self._loop = 0, asyncio.new_event_loop()
        secure = config.listen.tls if settings.tls is None else settings.tls
        tls = {"ssl": tls_context(config.tls, serving=True)} if secure and config.tls else {}
        patience = {"ssl_handshake_timeout": GREETING_SECONDS} if tls else {}
        try:
            self._server = self._loop.run_until_complete(
                start_hl7_server(self._serve, settings.host, settings.port, limit=self._largest, **tls, **patience)
            )
        except OSError as error:
            self._loop.close()
            raise cannot_listen(settings.host, settings.port, "hl7", error) from None
        self._thread = threading.Thread(target=self._loop.run_forever, name="hl7 listener", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        """A message that is cut off has had no acknowledgement, so its sender sends it again."""
        asyncio.run_coroutine_threadsafe(self._close(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _close(self) -> None:
        self._server.close()
        others = asyncio.all_tasks() - {asyncio.current_task()}
        for task in others:
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)
        await self._loop.shutdown_default_executor()

    async def _serve(self, reader: Any, writer: Any) -> None:
        with contextlib.closing(writer), contextlib.suppress(OSError, asyncio.IncompleteReadError):
            address, most = writer.get_extra_info("peername")[0], self._config.limits.associations
            if not await asyncio.to_thread(self._is_known, address):
                await asyncio.to_thread(self._note_refusal, f"{address} is not a known sender of HL7")
            elif self._open >= most:
                await asyncio.to_thread(self._note_refusal, f"{most} HL7 connections are open already")
            else:
                self._open += 1
                try:
                    await self._converse(reader, writer, address)
                finally:
                    self._open -= 1

    async def _converse(self, reader: Any, writer: Any, address: str) -> None:
        idle, why = self._config.limits.idle_seconds, None
        while why is None:
            try:
                block = await asyncio.wait_for(reader.readblock(), idle)
            except (ValueError, InvalidBlockError) as error:
                # There is no telling where the next message starts, so the connection ends.
                large = isinstance(error, ValueError)
                why = f"it is over {self._largest / 10**6:g} MB" if large else "it is not framed as MLLP"
                writer.writeblock(await asyncio.to_thread(self._refuse, None, address, "AE", why))
            else:
                writer.writeblock(await asyncio.to_thread(self._answer, block, address))
            await asyncio.wait_for(writer.drain(), idle)

    def _is_known(self, address: str) -> bool:
        caller = ipaddress.ip_address(address.split("%")[0])
        peers = (peer for peer in self._config.all_peers.values() if peer.host)
        listed = any(caller in network for network in self._settings.addresses)
        return listed or any(calls_from(peer, address) for peer in peers)

    def _answer(self, block: bytes, address: str) -> bytes:
        message = None
        try:
            message = parse_message(block)
            self._take(reports_in(message))
        except Unreadable as error:
            return self._refuse(message, address, "AE", str(error))
        except Skipped as error:
            return self._refuse(message, address, "AR", str(error))
        except (NodeError, StoreError) as error:
            why = "the store is not available" if isinstance(error, StoreError) else str(error)
            return self._refuse(message, address, "AR", why, passing=True)
        except Exception as error:  # noqa: BLE001 - the sender must be told; its text may name the patient
            return self._refuse(message, address, "AE", f"an internal error: {locate_error(error)}")
        return _acknowledgement(message, "AA")

    def _refuse(self, message: Any, address: str, code: str, why: str, passing: bool = False) -> bytes:
        self._note_refusal(f"an HL7 message from {address} was refused: {why}")
        return _acknowledgement(message, code, why, passing)


def _acknowledgement(message: Any, code: str, why: str = "", passing: bool = False) -> bytes:
    """In enhanced mode, where MSH-15 asks for it, a fault that may pass is a commit error."""
    header = message[0] if message else hl7.parse(NO_HEADER)[0]
    if value(header, 15) in ("AL", "SU", "ER"):
        code = "CE" if passing else f"C{code[1]}"
    # The library needs a trigger event and every field up to MSH-12, which not all senders give.
    fields = [*str(header).split(header.separator), *[""] * 12][:12]
    fields[8] = f"ORU{header.separators[3]}{value(header, 9, 2) or 'R01'}"
    answer = hl7.parse(header.separator.join(fields)).create_ack(code)
    if why:
        answer.segment("MSA").assign_field(answer.escape(why[:80]), 3)
    return str(answer).encode()
