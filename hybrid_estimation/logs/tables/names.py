"""What a column's name says: its quantity and its unit."""

from __future__ import annotations

import re
import unicodedata
from dataclasses import dataclass, replace
from functools import lru_cache

from hybrid_estimation.errors import LogError, SettingError
from hybrid_estimation.logs.tables.units import (
    ACCELERATION,
    ANGLE,
    FIELD,
    LENGTH,
    PRESSURE,
    RATE,
    SPEED,
    TIME,
    Units,
)

_GNSS = "(?:gps|gnss)?"
_VELOCITY = f"{_GNSS}(?:v|vel|velocity|speed)"


def _axes(short: str, words: str, units: Units) -> dict[str, tuple[str, Units]]:
    name = f"(?:{words})"
    return {
        short + axis: (f"(?:imu)?(?:{name}{axis}|{axis}{name}) {name}{index}", units)
        for index, axis in enumerate("xyz")
    }


# Each quantity's names, the most trusted first, and its units.
_QUANTITIES: dict[str, tuple[str, Units]] = {
    "t": (
        "t millis micros time timestamp stamp (?:unix|epoch|posix)(?:time(?:stamp)?)?"
        " time(?:stamp)?(?:unix|epoch)"
        " (?:elapsed|flight|fly|boot|rel|relative|sample|system|log)time"
        " time(?:elapsed|(?:since)?boot)"
        " elapsed uptime ts (?:datetime|time|timestamp)?(?:utc|iso|iso8601)? utc(?:date)?time"
        " sec secs seconds milliseconds ms microseconds (?:gps|gnss)time",
        TIME,
    ),
    "date": ("date(?:utc)? utcdate", {}),
    "latitude": (f"{_GNSS}(?:latitude|lat) (?:pos|position|location)(?:latitude|lat)", ANGLE),
    "longitude": (
        f"{_GNSS}(?:longitude|lon|lng|long) (?:pos|position|location)(?:longitude|lon|lng|long)",
        ANGLE,
    ),
    "altitude": (
        f"{_GNSS}(?:altitude|alt)"
        f" {_GNSS}(?:altitude|alt|height)(?:a?msl|abovesealevel|ellipsoid|wgs84)"
        f" geoaltitude hmsl {_GNSS}height elevation ele baro(?:altitude|alt)"
        " (?:rel|relative)(?:altitude|alt) (?:altitude|alt|height)(?:rel|agl|abovetakeoff)",
        LENGTH,
    ),
    "x": ("x (?:p|pos|position|local)x x(?:pos|position|east) east easting", LENGTH),
    "y": ("y (?:p|pos|position|local)y y(?:pos|position|north) north northing", LENGTH),
    "z": ("z (?:p|pos|position|local)z z(?:pos|position|up) up", LENGTH),
    **_axes("g", "g|w|gyr|gyro|gyroscope|gyrorad|omega|angularvelocity|angularrate|angvel", RATE),
    **_axes("a", "a|acc|accel|accelerometer(?:ms2)?|(?:linear)?acceleration", ACCELERATION),
    **_axes("m", "m|mag|magn|magnetometer|magnetometerga|magneticfield|compass", FIELD),
    "pressure": (
        "(?:baro|barometer|barometric|static|air|abs|fluid)?(?:pressure|press) baro barometer",
        PRESSURE,
    ),
    "ve": (f"{_VELOCITY}(?:e|east) east(?:vel|velocity)", SPEED),
    "vn": (f"{_VELOCITY}(?:n|north) north(?:vel|velocity)", SPEED),
    "vu": (f"{_VELOCITY}(?:u|up) up(?:vel|velocity) climb(?:rate)?", SPEED),
    "vd": (f"{_VELOCITY}(?:d|down) down(?:vel|velocity)", SPEED),
    **{f"v{axis}": (f"(?:v|vel|velocity){axis}", SPEED) for axis in "xyz"},
    "speed": (f"{_GNSS}groundspeed sog {_GNSS}(?:speed|spd)", SPEED),
    "course": (f"{_GNSS}(?:ground)?course cog (?:true|ground)?track", ANGLE),
    "fix": (f"{_GNSS}fixtype {_GNSS}fix(?:quality|status|valid)?", {}),
    "eph": (f"{_GNSS}(?:eph|hacc|horizontalaccuracy)", LENGTH),
    "epv": (f"{_GNSS}(?:epv|vacc|verticalaccuracy)", LENGTH),
}
_BRACKETED = re.compile(r"(.*?)[(\[{](.*)[)\]}]\s*")
_NOT_UNITS = re.compile(r"|\d|utc|gmt|iso(8601)?|unix|epoch|wgs84|a?msl|agl|local|hhmmss\w*")


@dataclass(frozen=True)
class Column:
    """A recognised column. ``factor`` takes it to SI, and is None if its name gives no unit."""

    index: int
    name: str
    factor: float | None
    unknown_unit: str = ""


@lru_cache(maxsize=4096)
def squeezed(name: str) -> str:
    """A name without case, spaces or punctuation."""
    name = unicodedata.normalize("NFKC", name).casefold().replace("μ", "u")
    return re.sub(r"[\W_]", "", name.replace("°", "deg"))


def without_unit(name: str) -> str:
    """A name without the bracket at its end."""
    bracketed = _BRACKETED.fullmatch(name)
    return bracketed[1] if bracketed else name


def recognise(names: list[str], renamed: str = "") -> dict[str, Column]:
    """The columns that hold known quantities. ``renamed`` is the user's 't=Zeit,x=Ost'."""
    chosen = {quantity: index_of(name, names) for quantity, name in _pairs(renamed)}
    found, prefix = {}, _prefix(names)
    for quantity, (spellings, units) in _QUANTITIES.items():
        if quantity in chosen:
            found[quantity] = _chosen(chosen[quantity], names[chosen[quantity]], units)
            continue
        matches = (
            column
            for spelling in spellings.split()
            for index, name in enumerate(names)
            if index not in chosen.values()
            and (column := _match(index, name.removeprefix(prefix), spelling, units))
        )
        if column := next(matches, None):
            found[quantity] = replace(column, name=names[column.index])
    return found


def index_of(wanted: str, names: list[str]) -> int:
    """The column of that name: as spelled, else in any case, else without its unit."""
    for plain in (str, str.casefold, squeezed, lambda name: squeezed(without_unit(name))):
        matches = [
            index for index, name in enumerate(names) if plain(name) == plain(wanted.strip())
        ]
        if len(matches) > 1:
            raise LogError(f"{len(matches)} columns are named {wanted!r}; rename all but one")
        if matches:
            return matches[0]
    raise LogError(f"there is no column {wanted!r}; {listing(names)}")


def listing(names: list[str]) -> str:
    """Words for the columns that there are."""
    shown = [name[:40] for name in names if name]
    return f"the columns are {', '.join(map(repr, shown[:30]))}{', ...' * (len(shown) > 30)}"


def _prefix(names: list[str]) -> str:
    """The message that an export names before each field, as in 'field.latitude', if only one."""
    spellings, units = _QUANTITIES["latitude"]
    splits = (re.fullmatch(r"([^(\[]*[./])?(.*)", name, re.DOTALL) for name in names)
    prefixes = {
        split[1] or ""
        for split in splits
        if split and any(_match(0, split[2], spelling, units) for spelling in spellings.split())
    }
    return prefixes.pop() if len(prefixes) == 1 else ""


def _pairs(renamed: str) -> list[tuple[str, str]]:
    pairs = [pair.partition("=") for pair in re.split(r",(?=\s*\w+\s*=)", renamed) if pair.strip()]
    for quantity, _, name in pairs:
        if quantity.strip() not in _QUANTITIES or not name:
            raise SettingError(
                f"columns must be pairs such as t=Zeit, not {quantity!r};"
                f" the quantities are {', '.join(_QUANTITIES)}"
            )
    return [(quantity.strip(), name) for quantity, _, name in pairs]


def _match(index: int, name: str, spelling: str, units: Units) -> Column | None:
    whole = squeezed(name)
    if not whole:
        return None
    if re.fullmatch(spelling, whole):
        # Some names are their own unit, as are 'millis' and 'accelerometer_m_s2[0]'.
        own_unit = whole if units is TIME else "".join(re.findall(r"(rad|ms2)\d$", whole))
        return Column(index, name, units.get(own_unit))
    for unit, factor in units.items():
        stem = whole.removesuffix(unit).removesuffix("in")
        # One or two letters and a unit make other words ('xm', 'tms') unless they are set apart.
        apart = len(stem) > 2 or not name.isalnum()
        if whole.endswith(unit) and stem and apart and re.fullmatch(spelling, stem):
            return Column(index, name, factor)
    bracketed = _BRACKETED.fullmatch(name)
    if bracketed and squeezed(bracketed[1]) and re.fullmatch(spelling, squeezed(bracketed[1])):
        return _chosen(index, name, units)
    return None


def _chosen(index: int, name: str, units: Units) -> Column:
    """A column whose quantity is settled, with the unit that ends its name."""
    if bracketed := _BRACKETED.fullmatch(name):
        words = [squeezed(word) for word in (bracketed[2], *re.split(r"[\s,]+", bracketed[2]))]
        factor = next((units[word] for word in words if word in units), None)
        strange = factor is None and bool(units) and not _NOT_UNITS.fullmatch(words[0])
        return Column(index, name, factor, bracketed[2] if strange else "")
    words = re.split(r"[\s_]+", name)
    endings = (squeezed("".join(words[start:])) for start in range(1, len(words)))
    return Column(index, name, next((units[end] for end in endings if end in units), None))
