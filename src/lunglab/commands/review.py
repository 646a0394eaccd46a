"""Reading a reviewer's decisions and corrected masks back, into a manifest to train on."""

import os
from itertools import chain
from pathlib import Path

from lunglab.commands.batch import Results, Row, write_table
from lunglab.commands.decisions import Decision, paired, read_decisions
from lunglab.commands.films import Film
from lunglab.commands.matching import match_masks
from lunglab.commands.worker import MANIFEST, Worker, traced
from lunglab.datasets.cases import KEPT, patients
from lunglab.files import OutputFolder, append_journal, digest, file_digest, read_journal
from lunglab.images.reading import read_mask
from lunglab.images.writing import png_bytes

_JOURNAL, _CORRECTED = ".lunglab-review", "corrected-masks"


class Review:
    """What a reviewer hands back. A bad file or folder fails at once, before any film is read."""

    def __init__(self, decisions: Path | None, corrected: Path | None) -> None:
        if corrected and not corrected.is_dir():
            raise ValueError(f"{corrected} is not a folder.")
        self.decisions, self.corrected = read_decisions(decisions) if decisions else [], corrected

    def apply(
        self, results: Results, films: list[Film], worker: Worker, folder: OutputFolder
    ) -> list[str]:
        """Mark the rows with this review and earlier ones, and write the manifest.

        `films` are those of `results.asked`. Returns sentences for the user.
        """
        desk = _Desk(results, films, worker, folder)
        notes = desk.take_edits()
        if self.corrected:
            desk.take_corrected(self.corrected)
        desk.decide(self.decisions)
        notes += desk.save()
        if stale := sum(not desk.rows[name].get("decision") for name in desk.stale):
            notes.append(f"Decisions left out because their masks have changed since: {stale}.")
        return notes


class _Desk:
    """The review so far: a record for each row that someone has decided on or corrected."""

    def __init__(
        self, results: Results, films: list[Film], worker: Worker, folder: OutputFolder
    ) -> None:
        self.worker, self.folder, self.rows = worker, folder, {r["id"]: r for r in results.rows}
        self.films = {row["id"]: film for row, film in zip(results.asked, films, strict=True)}
        self.saved: dict[str, dict] = dict(map(tuple, read_journal(folder.path / _JOURNAL)))
        self.records = {name: dict(record) for name, record in self.saved.items()}
        self.stale: set[str] = set()  # rows with a decision on a mask that is no longer there
        self.copies: dict[str, bytes] = {}  # corrected masks, to write if the whole review is good
        for name, row in self.rows.items():
            self._mark(row)
            record = self.records.get(name, {})
            if record.get("decision") and record["version"] != row.get("version"):
                self.stale.add(name)

    def take_edits(self) -> list[str]:
        """Masks that were edited in place count as corrected. Returns why any cannot."""
        faults = []
        for name in self.films:
            if (row := self.rows[name]).get("edited"):
                try:
                    self._correct(row, self.folder.path / row["mask"], "edit")
                except ValueError as error:
                    faults.append(f"An edit was left out: {error}")
        return faults

    def take_corrected(self, corrected: Path) -> None:
        matched, strays = match_masks(corrected, self.rows)
        if strays:
            raise ValueError(f"{strays[0]} belongs to no film. Name it as the mask it replaces.")
        for name, path in matched.items():
            if file_digest(path) != self.rows[name]["mask_digest"]:  # else it is a mere copy
                self._correct(self.rows[name], path, "handed_back")

    def decide(self, decisions: list[Decision]) -> None:
        for given, row in paired(decisions, self.rows.values()):
            decision = given.decision
            if given.version not in ("", row.get("version")):
                self.stale.add(row["id"])
            elif "version" not in row:
                if decision == "accept":
                    raise ValueError(f"{given.place}: {row['file']} has no mask to accept.")
            # With no version, a decision may be about the mask that a correction now replaces.
            elif decision != row["decision"] and (given.version or "handed_back" not in row):
                self._record(row, given.place).update(decision=decision, version=row["version"])
                self._mark(row)

    def save(self) -> list[str]:
        if not self.records:
            return []
        self.folder.require_free(MANIFEST)
        self.folder.write_all(self.copies)
        rows = [row for row in self.rows.values() if "version" in row]
        for row in rows:
            if "corrected" in row:
                self._follow_correction(row)
            if row["decision"] == "accept" and row["id"] in self.films:
                self._locate(row)
        accepted = self._to_train_on(rows)
        self._name_patients([row["id"] for row in accepted])
        for name, record in self.records.items():
            if record != self.saved.get(name):
                append_journal(self.folder.path / _JOURNAL, [name, record])
        lines = list(map(self._line, accepted))
        columns = dict.fromkeys(["id", "patient", "image", "mask", *chain.from_iterable(lines)])
        write_table(lines, list(columns), self.folder, MANIFEST)
        corrected = sum(line["drawn_by"] == "reviewer" for line in lines)
        return [f"{MANIFEST} lists {len(lines)} accepted masks, {corrected} of them corrected."]

    def _to_train_on(self, rows: list[Row]) -> list[Row]:
        """One accepted mask a film, all of one extent. Where there are several, this run's."""
        rows = [r for r in rows if r["decision"] == "accept" and "image" in self.records[r["id"]]]
        chosen: dict[str, Row] = {}
        for row in [row for row in rows if row["extent"] == self.worker.extent] or rows:
            image = self.records[row["id"]]["image"]
            chosen[image] = row if row["id"] in self.films else chosen.get(image, row)
        return list(chosen.values())

    def _correct(self, row: Row, path: Path, source: str) -> None:
        """Keep a copy of a corrected mask, on its film's pixels, unless it was taken before."""
        record, stamp = self._record(row, path.name), file_digest(path)
        if record.get(source) != stamp or "corrected" not in row:
            scan = self.films[row["id"]].read()
            try:
                mask = read_mask(path, on=scan)
            except ValueError as error:
                raise ValueError(f"{path.name}, the mask of {row['file']}: {error}") from error
            if not mask.any():
                raise ValueError(f"{path.name} is empty. Reject {row['file']} instead.")
            # Named by its content, so that no later correction replaces it.
            content = png_bytes(mask)
            copy = f"{_CORRECTED}/{row['id']}_{digest(content)[:6]}.png"
            self.copies[copy] = content
            record |= {source: stamp, "corrected": copy}
            self._mark(row)
        row[source] = True

    def _follow_correction(self, row: Row) -> None:
        """The row's sizes and files become those of its corrected mask."""
        record, copy = self.records[row["id"]], row["corrected"]
        wanted = [copy, row["model"], row.get("labels"), row.get("crop")]
        if record.get("made_for") != wanted and row["id"] in self.films:
            scan, mask = self.films[row["id"]].read(), read_mask(self.folder.path / copy)
            [cells], files = self.worker.corrected(row, scan, mask)
            self.folder.write_all(files)
            record |= {"made_for": wanted, "row": cells | {"corrected_outline": traced(mask)}}
        # `--no-images` may have taken the crop away since.
        row |= {name: cell for name, cell in record["row"].items() if name != "crop" or name in row}

    def _record(self, row: Row, place: str) -> dict:
        if row["id"] not in self.films or row["status"] == "error":
            raise ValueError(
                f"{place}: this run did not read {row['file']}. Repeat the inputs and options "
                "that made its mask."
            )
        if self.records.get(row["id"], {}).get("content") != row["content"]:
            self.records[row["id"]] = {"content": row["content"]}  # it is another film now
        return self.records[row["id"]]

    def _mark(self, row: Row) -> None:
        """A decision holds for the mask that it was made on. A corrected one starts accepted."""
        record, mask = self.records.get(row["id"], {}), row["mask_digest"]
        copy = record.get("corrected") if record.get("content") == row["content"] else None
        if copy and (copy in self.copies or (self.folder.path / copy).is_file()):
            mask = row["corrected"] = copy
        if row["content"] and (row.get("mask") or "corrected" in row) and row["status"] != "error":
            # It starts with a letter, or a spreadsheet might take it for a number.
            row["version"] = "v" + digest(repr([row["id"], row["content"], mask]).encode())[:12]
            if record.get("version") == row["version"]:
                row["decision"] = record["decision"]
            else:
                row["decision"] = "accept" if "corrected" in row else ""

    def _locate(self, row: Row) -> None:
        record, film = self._record(row, ""), self.films[row["id"]]
        masks = [row["mask"]] if row["mask_digest"] else list(map(self._relative, film.masks))
        cells = {name: film.cells[name] for name in ("patient", *KEPT) if name in film.cells}
        record |= {"image": self._relative(film.image), "masks": masks, "cells": cells}

    def _name_patients(self, names: list[str]) -> None:
        if not all("patient" in self.records[name] for name in names):
            images = (self.folder.path / self.records[name]["image"] for name in names)
            for name, first in zip(names, patients(names, images), strict=True):
                self.records[name]["patient"] = f"{self.folder.path.resolve().name}/{first}"

    def _line(self, row: Row) -> dict[str, str]:
        record = self.records[row["id"]]
        masks = [row["corrected"]] if "corrected" in row else record["masks"]
        columns = ("mask", "left_mask", "right_mask")[len(masks) == 2 :]
        maker = row["model"] if row["mask_digest"] else "another tool"
        return (
            {"id": row["id"], "image": record["image"]}
            | dict(zip(columns, masks, strict=False))
            | {"patient": record.get("patient", "")}
            | record["cells"]
            | {"extent": row["extent"], "drawn_by": "reviewer" if "corrected" in row else maker}
        )

    def _relative(self, path: Path) -> str:
        path = path.parent.resolve() / path.name
        if path.anchor != self.folder.path.resolve().anchor:  # another drive
            return path.as_posix()
        return Path(os.path.relpath(path, self.folder.path.resolve())).as_posix()
