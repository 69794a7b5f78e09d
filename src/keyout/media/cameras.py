"""What the names that a camera leaves on its card say: of its folders, and of its kind."""

import re

# The Design rule for Camera File system: DCIM holds folders of three digits and five characters.
_CARD_FOLDER = re.compile(r"[1-9]\d\d(?!\d{5})[0-9A-Z_]{5}")
_TRAPS = re.compile(
    r"reconyx|hyperfire|ultrafire|bushnell|browning|\bbtc-?\d|moultrie|cuddeback|cuddelink"
    r"|spypoint|stealth ?cam|acorn|scoutguard|\bboly|keepguard|uovision|uway|seissiger|spromise"
    r"|wildgame|tactacam|gardepro|primos|\bcovert\b|spartan|\bhco\b|ridgetec|buckeye|panthera"
    r"|secacam|camojojo|ceyomur|wosports|meidase|num.?axes|suntek|swift enduro|muddy|wildview"
    r"|(trail|game|scouting|hunting|wild(life)?|trophy)[ _-]?[ck]am|camera[ _-]?trap"
    # The folders that the commonest makes put under DCIM, such as 100RECNX.
    r"|^\d{3}(recnx|ek113|_btcf|mfcam|stlth|cuddy)$",
    re.IGNORECASE,
)
_HAND_HELD = re.compile(
    r"apple|iphone|samsung|google|huawei|xiaomi|oneplus|oppo|vivo|motorola|nokia|andro|canon|nikon"
    r"|sony|fuji|olymp|om digital|panasonic|pentax|ricoh|leica|casio|kodak|sigma|minolta|gopro|dji"
    r"|^\d{3}(msdcf|_pana|pentx|eos..|nc...|nd...)$",
    re.IGNORECASE,
)


def is_trap(name: str) -> bool | None:
    """Whether a make, a model or a card's folder is a camera trap's; None if it is not known.

    >>> [is_trap(name) for name in ("BUSHNELL 119876", "100CANON", "100MEDIA")]
    [True, False, None]
    """
    if _TRAPS.search(name):
        return True
    return False if _HAND_HELD.search(name) else None


def is_card_folder(name: str) -> bool:
    """Whether a camera made this folder, as it makes `DCIM` and `100MEDIA`."""
    return name.upper() == "DCIM" or bool(_CARD_FOLDER.fullmatch(name))


def without_camera_folders(path: tuple[str, ...]) -> tuple[tuple[str, ...], str]:
    """The folders that a person made, and the one of them that holds a camera's own, if any."""
    made: list[str] = []
    holder, previous = "", ""
    for name in path:
        on_card = previous == "DCIM" and (name == "Camera" or _CARD_FOLDER.fullmatch(name.upper()))
        if on_card or is_card_folder(name):
            holder = holder or "".join(made[-1:])
        else:
            made.append(name)
        previous = name.upper()
    return tuple(made), holder
