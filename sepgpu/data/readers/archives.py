"""Files of named arrays (.npz, .safetensors and HDF5): which are the rows, labels and ids.

Keys that differ only by a split's name, as x_train and x_test do, are one *family*, here x.
"""

import re
from collections.abc import Mapping
from contextlib import suppress

from sepgpu.data.options import ReadingOptions
from sepgpu.data.readers.array_files import ArrayOnDisk, Openers
from sepgpu.data.tables.roles import ID_NAME, LABEL_NAMES
from sepgpu.data.wording import fold, listing, quote
from sepgpu.errors import InputError

Keys = Mapping[str | None, str]  # by split; the only split of unsplit data is None
Parts = dict[str | None, ArrayOnDisk]

_SPLITS = ("train", "test")
_SPLIT_WORD = re.compile(r"(?<![a-z])(train|test|validation|valid|val|dev)(?:ing)?(?![a-z])")
_SEPARATORS = "_-./ "


def _family(key: str) -> tuple[str, str | None]:
    """A key's family, in lower case, and the split that it names."""
    spaced = fold(re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=^[XxYy])(?=train|test)", "_", key))
    if (word := _SPLIT_WORD.search(spaced)) is None:
        return fold(key), None
    before, after = spaced[: word.start()], spaced[word.end() :]
    return (before + after.lstrip(_SEPARATORS)).strip(_SEPARATORS), word[1]


def _family_of(keys: Keys) -> str:
    return _family(next(iter(keys.values())))[0]


def _last_word(family: str) -> str:
    return re.split(f"[{re.escape(_SEPARATORS)}]", family)[-1]


def _natural(name: str) -> list[tuple[int, str]]:
    """An order in which layer2 comes before layer10."""
    pieces = re.split(r"([0-9]{1,18})", name)
    return [(int(piece), "") if k % 2 else (0, piece) for k, piece in enumerate(pieces)]


class Archive:
    """The arrays of one file. Only the headers are read here."""

    def __init__(self, openers: Openers, options: ReadingOptions) -> None:
        self._openers, self._options = openers, options
        self._opened: dict[str, ArrayOnDisk] = {}
        self._families: dict[str, dict[str | None, str]] = {}
        self._refusal: InputError | None = None  # of an array that was passed over
        self.notices: list[str] = []
        for key in openers:
            family, split = _family(key)
            self._families.setdefault(family, {})[split] = key

    def row_arrays(self) -> list[str]:
        """What `--array` could name: the arrays of two axes or more with a label for each row."""
        tables = [family for family in self._families if self._is_table(family)]
        fitting = [family for family in tables if self._has_labels(self._splits(family))]
        return sorted(map(self._shown, fitting or tables), key=_natural)

    def rows(self) -> Keys:
        """The array that `--array` names, or X, or else the only one that could be meant."""
        if self._options.array is not None:
            return self._named(self._options.array, "--array")
        if "x" in self._families:
            return self._splits("x")
        found = self.row_arrays()
        if len(found) > 1:
            raise InputError(
                f"it holds several arrays of rows, {listing(found)}: choose with --array"
            )
        if not found:
            raise self.incomplete()
        self.notices.append(f"Using {quote(found[0])} as the rows; choose another with --array.")
        return self._named(found[0], "--array")

    def labels(self, rows: Keys) -> Parts | None:
        """The array that `--label` names, or one named like labels, or else the only likely one."""
        if self._options.label is not None:
            if self.label_is_column(rows):
                return None
            return self.beside(rows, self._options.label_names[0], "--label")
        family = self._usual_labels(rows) or self._only_labels(rows)
        if family is None:
            return None
        if family != "y":
            shown = quote(self._shown(family))
            self.notices.append(f"Using {shown} as the labels; choose another with --label.")
        return self.open(self._matching(rows, self._families[family]))

    def label_is_column(self, rows: Keys) -> bool:
        """Whether `--label` is for a column of the rows, as it is in a .npy file."""
        label = next(iter(self._options.label_names), "")
        if label in self._openers or _family(label)[0] in self._families:
            return False
        fields = self._header(next(iter(rows.values()))).dtype.names
        return bool(fields) or (label.isdecimal() and not self._usual_labels(rows))

    def beside(self, rows: Keys, name: str, option: str) -> Parts:
        """The array that an option names, in the same splits as the rows."""
        keys = self._named(name, option)
        if len(rows) == len(keys) == 1 and name in self._openers:
            return self.open(dict.fromkeys(rows, name))
        return self.open(self._matching(rows, self._families[_family_of(keys)]))

    def open(self, keys: Keys) -> Parts:
        """Each split's array, ready to be read."""
        return {split: self._openers[key]() for split, key in keys.items()}

    def left_out(self, rows: Keys) -> list[str]:
        """A notice about the rows of any split but train and test."""
        family = self._families[_family_of(rows)]
        others = [key for split, key in family.items() if split not in (None, *_SPLITS)]
        if None in rows or not others:
            return []
        return [f"Left out {listing(others)}: only the train and test splits are read."]

    def incomplete(self) -> InputError:
        """The error for a file whose rows or labels cannot be found."""
        if self._refusal:
            return self._refusal
        keys = list(self._openers)
        held = ", ".join(key[:60] for key in keys[:8]) + ", ..." * (len(keys) > 8)
        return InputError(
            f"it holds {held or 'no arrays'}: save X and y, or x_train, y_train, x_test and "
            "y_test; or name the rows with --array, and the labels with --label or --labels"
        )

    def _named(self, name: str, option: str) -> Keys:
        family, split = _family(name)
        members = self._families.get(family, {})
        if name in self._openers and (split or members.keys() == {None}):
            return {None: name}
        if split in members and split is not None:
            return {None: members[split]}
        if members and split is None:
            return self._splits(family)
        raise InputError(
            f"{option}: no array {quote(name)}; choose from {listing(list(self._openers))}"
        )

    def _splits(self, family: str) -> Keys:
        """A family's train and test arrays or, if it has neither, its one other array."""
        members = self._families[family]
        splits: Keys = {split: members[split] for split in _SPLITS if split in members}
        return splits or {None: members.get(None) or next(iter(members.values()))}

    def _matching(self, rows: Keys, members: Keys) -> Keys:
        """The members of another family that go with the rows."""
        wanted = {split: _family(key)[1] for split, key in rows.items()}
        if None in rows and len(members) == 1:
            return {None: next(iter(members.values()))}
        unpaired = None not in rows and members.keys() & {*_SPLITS} - rows.keys()
        if unpaired or not members.keys() >= {*wanted.values()}:
            raise self.incomplete()
        return {split: members[named] for split, named in wanted.items()}

    def _shown(self, family: str) -> str:
        keys = self._splits(family)
        return keys.get(None) or family

    def _header(self, key: str) -> ArrayOnDisk:
        if key not in self._opened:
            self._opened[key] = self._openers[key]()
        return self._opened[key]

    def _headers(self, keys: Keys) -> list[ArrayOnDisk]:
        """Their headers, or none if one is of a kind that is not read."""
        try:
            return [self._header(key) for key in keys.values()]
        except InputError as refusal:
            self._refusal = refusal
        except ValueError:  # no array at all, such as a text file in a zip
            pass
        return []

    def _is_table(self, family: str) -> bool:
        roles = [
            _family(name)[0] for name in (*self._options.label_names, self._options.id) if name
        ]
        if family in roles or _last_word(family) in LABEL_NAMES:
            return False
        return any(
            bool(array.dtype.names) or (len(array.shape) > 1 and array.dtype.kind in "biuf")
            for array in self._headers(self._splits(family))
        )

    def _fits(self, rows: Keys, family: str) -> bool:
        """Whether a family has an entry for each row."""
        with suppress(InputError):
            others = self._headers(self._matching(rows, self._families[family]))
            lengths = [array.shape[:1] for array in self._headers(rows)]
            return bool(others) and lengths == [array.shape[:1] for array in others]
        return False

    def _has_labels(self, rows: Keys) -> bool:
        if self._options.label is not None:
            family: str | None = _family(self._options.label_names[0])[0]
        else:
            family = self._usual_labels(rows) or self._only_labels(rows)
        return family is not None and family in self._families and self._fits(rows, family)

    def _usual_labels(self, rows: Keys) -> str | None:
        """The family named like labels: one that fits the rows, and is in their group, if any."""
        own = _family_of(rows)
        if own == "x" and "y" in self._families:
            return "y"

        def preference(family: str) -> tuple[bool, bool, bool, int]:
            same_group = own.rpartition("/")[0] == family.rpartition("/")[0]
            word = _last_word(family)
            return self._fits(rows, family), same_group, word == family, -LABEL_NAMES.index(word)

        named = [f for f in self._families if _last_word(f) in LABEL_NAMES and f != own]
        return max(named, key=preference, default=None)

    def _only_labels(self, rows: Keys) -> str | None:
        """The one array of whole numbers or text with an entry for each row, ids aside."""
        ids = _family(self._options.id or "")[0]
        found = [
            family
            for family in self._families
            if family != ids
            and not ID_NAME.fullmatch(family.removesuffix("s"))
            and self._splits(family) != rows
            and self._fits(rows, family)
            and all(
                len(array.shape) == 1 and array.dtype.kind in "biuSUO"
                for array in self._headers(self._splits(family))
            )
        ]
        return found[0] if len(found) == 1 else None
