"""Listing a file's packets, and what its container shows to be wrong with them."""

import os
from typing import Any

import av
import numpy as np

from dynbg_batch.video.container import Video

CUT_SHORT = "the file is cut short"

PACKET = np.dtype(
    [
        ("pts", "f8"),  # NaN if missing, like `dts`
        ("dts", "f8"),
        ("position", "i8"),  # -1 if unknown
        ("size", "i4"),
        ("key", "?"),
        ("hidden", "?"),  # decoded, but trimmed away by the file's edit list
        ("setup", "?"),
        ("bad", "?"),
    ]
)

_HOLE = bytes(16)
_LAST_FEW = 8  # the packets that were open when a file broke off come out in any order


def list_packets(video: Video) -> tuple[np.ndarray, str]:
    """A PACKET record for each video packet, and the container's problem if it has one."""
    container, problem, since_partial = video.container, "", _LAST_FEW
    rows: list[list[Any]] = []
    with av.logging.Capture() as log:

        def complaint() -> str:
            """What the demuxer said since it was last asked. Codec parsers, which also speak here, are not heard."""
            said = [
                text.strip() for level, by, text in log if by == container.format.name and level <= av.logging.ERROR
            ]
            log.clear()
            if said and rows and "prematurely" not in said[0]:
                rows[-1][-1] = True  # it lost its way within or after this packet
            return f"the container is damaged ({said[0]})" if said else ""

        try:
            # Sound too, since the file may break off in the middle of it.
            for packet in container.demux(video.stream, *container.streams.audio):
                since_partial = 0 if packet.is_corrupt else since_partial + bool(packet.size)
                if packet.size and packet.stream_index == video.stream.index:
                    skipped = complaint() if log else ""
                    problem = problem or skipped
                    rows.append([*_describe(packet), packet.is_corrupt or bool(skipped) or _has_hole(video, packet)])
        except av.FFmpegError:
            since_partial = 0
        broke_off = bool(complaint()) or since_partial < _LAST_FEW

    table = np.array(list(map(tuple, rows)), PACKET)
    if container.format.name == "mpegts":
        # Files joined end to end break the packets' counter just before a keyframe, with nothing lost.
        for distance in (1, 2):
            table["bad"][:-distance] &= ~table["key"][distance:]
    if _ends_early(video, table):
        broke_off = True
        table["bad"][-1] |= container.format.name == "mpegts"  # whose video packets do not state their length
    return table, CUT_SHORT if broke_off else problem


def setup_of(packet: av.Packet) -> list[av.packet.PacketSideData]:
    """What a packet brings beside its picture that all later ones need too."""
    return [data for data in packet.iter_sidedata() if data.data_type in ("palette", "new_extradata")]


def _describe(packet: av.Packet) -> tuple[float, ...]:
    pts, dts = (np.nan if stamp is None else stamp for stamp in (packet.pts, packet.dts))
    position = -1 if packet.pos is None else packet.pos
    return pts, dts, position, packet.size, packet.is_keyframe, packet.is_discard, bool(setup_of(packet))


def _ends_early(video: Video, table: np.ndarray) -> bool:
    """What each format tells of its own length. FFmpeg takes all of these for a clean end."""
    size, index = video.size, video.stream.index_entries
    match video.container.format.name:
        case "mpegts":
            video.file.seek(-len(_HOLE), os.SEEK_END)
            whole = not ((size - table["position"].max()) % 188 and size % 192 and size % 204)
            return not whole and video.file.read() != _HOLE  # recorders pad their files
        case "avi":
            video.file.seek(4)
            return size < 8 + int.from_bytes(video.file.read(4), "little", signed=True)  # -1 if it was streamed
        case "yuv4mpegpipe":
            return bool(table["position"][-1] + table["size"][-1] < size)
    return bool(len(index)) and index[len(index) - 1].pos >= size


def _has_hole(video: Video, packet: av.Packet) -> bool:
    """Whether zeros, as a failed disk or copy leaves them, stand within a slice of H.264 or HEVC.

    The standards forbid them there, but decoders make a picture of them without a word.
    """
    decoder = video.stream.codec_context
    if decoder.name not in ("h264", "hevc") or _HOLE not in (data := bytes(packet)):
        return False
    start, sized = 0, (decoder.extradata or b"").startswith(b"\1")  # each unit follows its length, as in MP4
    while sized and start + 4 < len(data):
        stop = start + 4 + int.from_bytes(data[start : start + 4])
        if stop == start + 4:
            return any(data[start:])
        is_slice = data[start + 4] & 31 <= 5 if decoder.name == "h264" else data[start + 4] < 64
        if is_slice and _HOLE in data[start + 4 : stop].rstrip(b"\0"):
            return True
        start = stop
    return False
